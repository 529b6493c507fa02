# CPack runs this on the staged files, to put them as Debian has them.

file(GLOB shares ${CPACK_TEMPORARY_DIRECTORY}/*/usr/share)
foreach(share IN LISTS shares)
  file(GLOB pages ${share}/man/man1/*.1)
  if(pages)
    execute_process(COMMAND gzip -9 --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  if(EXISTS ${share}/zsh/site-functions)
    file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  endif()
endforeach()
