# A script that has WRITER write the Vulkan shaders into FOLDER, and GLSLC compile them there.

execute_process(COMMAND ${WRITER} ${FOLDER} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB shaders RELATIVE ${FOLDER} ${FOLDER}/*.comp)
# Every driver optimises for itself, and -O would only add build time.
execute_process(COMMAND ${GLSLC} --target-env=vulkan1.2 -Werror -c ${shaders} WORKING_DIRECTORY ${FOLDER}
                COMMAND_ERROR_IS_FATAL ANY)
