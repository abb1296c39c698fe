#!/bin/sh
# Stands in for python, python3, pip or pip3, all of which a hosted image has.
python=/usr/bin/python3
sudo=/run/pipewright/bin/sudo

case ${0##*/} in
  pip*) set -- -m pip "$@" ;;
esac
case "${1-} ${2-}" in
  "-m pip") module=pip ;;
  "-m venv") module=ensurepip ;;
  *) exec "$python" "$@" ;;
esac

# Debian and Ubuntu have these modules in packages of their own. Only the sandbox's sudo may install them unasked.
if [ -x $sudo ] && command -v apt-get >/dev/null && ! "$python" -c "import $module" 2>/dev/null; then
  echo "pipewright: this machine's Python has no $module, so it is installed for this job" >&2
  { $sudo apt-get -qq update && $sudo apt-get -qq install --no-install-recommends python3-pip python3-venv; } >&2 </dev/null
fi
exec "$python" "$@"
