#!/bin/sh
# Helm 4 discards a post-renderer's standard error, and the findings with it.
# So they go to Helm's own standard error where the system offers that, else to the terminal.
for target in "/proc/$PPID/fd/2" /dev/tty; do
  if (true >>"$target") 2>/dev/null; then
    exec upgate post-render "$@" 2>>"$target"
  fi
done
exec upgate post-render "$@"
