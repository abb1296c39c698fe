# shellcheck shell=sh
# Stands in for sudo in an image that has none. It only ever runs a command as root, and keeps the environment.
# prepare.sh puts the definition of `as_root` before this text.
while :; do
  case $1 in
    --)
      shift
      break
      ;;
    -u | --user)
      if [ "$2" != root ]; then
        echo "sudo: this image has no real sudo, which \`-u $2\` needs" >&2 && exit 1
      fi
      shift
      ;;
    -v | -k | -K) [ $# = 1 ] && exit 0 ;;
    --preserve-env* | --non-interactive | --set-home) ;;
    -*[!EHnS]*) echo "sudo: this image has no real sudo, which \`$1\` needs" >&2 && exit 1 ;;
    -*) ;;
    *) break ;;
  esac
  shift
done
as_root env "$@"
