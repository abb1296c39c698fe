# shellcheck shell=sh
# Runs once as root in a container that steps will enter. $1 is the job's folder of caches, and $2 is the steps' user.
# Three arguments follow for each cache: its name, the programs that use it, and its path in the container.
# After `--` come two for each of pnpm's settings files: its path and its text.
kept=$1 owner=$2
shift 2

# Makes the folder $1, and those above it, for the steps' user.
make_folder() {
  [ -d "${1:-/}" ] || { make_folder "${1%/*}" && mkdir "$1" && chown "$owner" "$1"; }
}

has_any() {
  for program in $1; do
    command -v "$program" >/dev/null && return
  done
  return 1
}

while [ "$1" != -- ]; do
  name=$1 programs=$2 path=$3
  shift 3
  has_any "$programs" || continue
  if [ "$name" = apt ]; then
    # Most images delete what is in apt's usual folder after every installation.
    make_folder "$kept/apt/partial" &&
      printf 'Dir::Cache::archives "%s/apt";\nAPT::Keep-Downloaded-Packages "true";\n' "$kept" >/etc/apt/apt.conf.d/99pipewright
  elif [ ! -e "$path" ] && [ ! -L "$path" ]; then
    # A cache that the image brings along is left as it is, since a build may rely on its contents.
    make_folder "$kept/$name" && make_folder "${path%/*}" && ln -s "$kept/$name" "$path"
  fi
done
shift

while [ $# -ge 2 ] && has_any node; do
  [ -e "$1" ] || { make_folder "${1%/*}" && printf %s "$2" >"$1" && chown "$owner" "$1"; }
  shift 2
done

if ccache=$(command -v ccache) && mkdir -p /.pipewright/bin; then
  for compiler in cc c++ gcc g++ clang clang++; do
    has_any "$compiler" && ln -s "$ccache" "/.pipewright/bin/$compiler"
  done
fi
exit 0
