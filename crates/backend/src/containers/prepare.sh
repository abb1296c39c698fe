# shellcheck shell=sh
# Runs once as root in a container that steps will enter. $1 is the job's folder.
# Prints the steps' user, their home, and `bash` if the image has it.
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
own=/.pipewright

# Under a rootless engine, the ids of the folder's owner differ inside and outside the container.
# shellcheck disable=SC2046
set -- $(ls -dn "$1")
uid=$3 gid=$4

# Succeeds if the path $1 belongs to the image. What the pipeline has mounted is the machine's, and must not be edited.
belongs_to_image() {
  while read -r _ mount_point _; do
    case $1/ in "$mount_point"/*) return 1 ;; esac
  done </proc/self/mounts
}

# Appends the line $2 to the file $1, if the image has that file.
add_line() {
  belongs_to_image "$1" && [ -f "$1" ] && printf '\n%s\n' "$2" >>"$1"
}

# Succeeds if the user or group file $1 lists the id $2. For a user, it also sets $home.
has_id() {
  while IFS=: read -r _ _ id _ _ home _; do
    [ "$id" = "$2" ] && return
  done <"$1"
  return 1
}

has_id /etc/group "$gid" || add_line /etc/group "pipewright:x:$gid:"
if ! has_id /etc/passwd "$uid" || [ ! -d "$home" ]; then
  if ! has_id /etc/passwd "$uid"; then
    add_line /etc/passwd "pipewright:x:$uid:$gid::$own/home:/bin/sh"
    add_line /etc/shadow 'pipewright:*:1::::::'
  fi
  home=$own/home
  mkdir -p $home && chown "$uid:$gid" $home || home=/tmp
fi

# Makes a set-user-id copy, named $2, of the program $1, which runs a command as root when given the arguments $3.
# If the copy works, it is kept and $root_command holds its command line.
try_root_helper() {
  for found in /usr/bin/$1 /usr/sbin/$1 /bin/$1 /sbin/$1 ''; do
    [ -x "$found" ] && break
  done
  [ "$found" ] && cp "$found" "$own/$2" && chmod 4755 "$own/$2" || return
  root_command="$own/$2 $3"
  eval "$root_command /bin/sh -c :" || { rm -f "$own/$2" && false; }
}

# BusyBox acts as `su` when it is copied under that name. It needs a root account that has no password.
try_busybox_su() {
  belongs_to_image /etc/passwd && add_line /etc/passwd 'pipewright-root::0:0::/root:/bin/sh' &&
    try_root_helper busybox su "-m -s /bin/sh -c 'exec \"\$0\" \"\$@\"' -- pipewright-root"
}

if command -v sudo >/dev/null && add_line /etc/sudoers 'ALL ALL=(ALL:ALL) NOPASSWD:SETENV: ALL'; then
  # A container has no terminal to give, and often may not set the limits that a PAM session asks for.
  add_line /etc/sudoers 'Defaults !requiretty, !pam_session'
elif mkdir -p $own/bin; then
  root_command=
  [ "$uid" = 0 ] ||
    try_root_helper setpriv setpriv '--reuid=0 --regid=0 --clear-groups' ||
    try_root_helper chroot chroot '--userspec=0:0 --skip-chdir /' ||
    try_busybox_su ||
    root_command='echo "sudo: this image has none of sudo, setpriv, chroot and busybox" >&2; exit 1; :'
  printf '%s\n' '#!/bin/sh' "as_root() { $root_command \"\$@\"; }" "$SUDO_SCRIPT" >$own/bin/sudo
  chmod 755 $own $own/bin $own/bin/sudo
fi

printf '%s\n' "$uid:$gid" "$home"
command -v bash >/dev/null && echo bash
exit 0
