# What `cmake --install` installs. No file names the prefix, so the whole can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME treadle)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/treadle)

install(TARGETS treadle_public_tensor treadle_public_engine treadle_public_plugin
  EXPORT treadle INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/treadle TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)

# The libraries' own dependencies are private, so the targets are all that the package has to define.
install(EXPORT treadle NAMESPACE treadle:: DESTINATION ${package_folder} FILE treadle-targets.cmake)
write_basic_package_version_file(treadle-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES treadle-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/treadle-config-version.cmake DESTINATION ${package_folder})

function(treadle_pkg_config name description libs requires)
  file(RELATIVE_PATH up_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(treadle.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

treadle_pkg_config(treadle "Tensors, ops and gradients, for C++20" "-L\${libdir} -ltreadle" "")
treadle_pkg_config(treadle-engine "Runs transformer models, for C and C++20" "-L\${libdir} -ltreadle-engine"
                   "treadle = ${PROJECT_VERSION}")
treadle_pkg_config(treadle-plugin "The header of treadle's back-end plug-ins" "" "")

if(TREADLE_COMMAND)
  install(TARGETS treadle)
  install(FILES ${PROJECT_SOURCE_DIR}/deploy/haproxy.cfg DESTINATION ${CMAKE_INSTALL_DATADIR}/treadle)
endif()

# The command loads these when asked to. It looks in ../lib/treadle, even where other libraries go in lib64.
set(modules "")
foreach(module IN ITEMS blas mpi)
  if(TARGET treadle_${module})
    list(APPEND modules ${module})
    get_target_property(built_in treadle_${module} LIBRARY_OUTPUT_DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_BINARY_DIR} ${built_in})
    install(TARGETS treadle_${module} DESTINATION ${folder} COMPONENT ${module})
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR}-${module} RENAME copyright
            COMPONENT ${module})
  endif()
endforeach()

if(TARGET write_manual)
  set(made ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_command(OUTPUT treadle.1 treadle.bash treadle.zsh treadle.fish COMMAND write_manual DEPENDS write_manual)
  add_custom_target(treadle_manual ALL DEPENDS treadle.1)
  install(FILES ${made}/treadle.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${made}/treadle.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME treadle)
  install(FILES ${made}/treadle.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _treadle)
  install(FILES ${made}/treadle.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(debian.cmake)
endif()
