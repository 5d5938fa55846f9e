# Gets what a build or the tests need and this machine lacks. Sourced by the scripts beside it.
# shellcheck shell=bash

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ase-host

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
has() { command -v "$1" >/dev/null; }

# Runs a command as root if that takes no password, and else says what to run.
as_root() {
  if [ "$(id -u)" = 0 ]; then sh -c "$1"
  elif has sudo && sudo -n true 2>/dev/null; then sudo sh -c "$1"
  else fail "please run this, then try again: sudo sh -c '$1'"
  fi
}

# install_package WHAT APT DNF PACMAN BREW
install_package() {
  say "Installing $1."
  if has apt-get; then as_root "apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -y -q $2" >&2
  elif has dnf; then as_root "dnf install -y $3" >&2
  elif has pacman; then as_root "pacman -S --needed --noconfirm $4" >&2
  elif has brew; then brew install "$5" >&2
  else fail "please install $1, then try again"
  fi
}

# conda_package FOLDER SPEC: fails if there is no micromamba.
conda_package() {
  has micromamba && micromamba create -q -y -p "$cache/$1" -c conda-forge --override-channels "$2" >&2
}

any_exists() {
  for path; do [ ! -e "$path" ] || return 0; done
  return 1
}

need_compilers() {
  if [ "$(uname)" = Darwin ]; then
    xcode-select -p >/dev/null 2>&1 || fail "please run this, then try again: xcode-select --install"
    return
  fi
  { has cc && has c++ && has make; } || install_package "a C compiler" build-essential "gcc-c++ make" base-devel gcc
  # The bindings of Node's HTTP/2 library are generated at build time.
  any_exists "${LIBCLANG_PATH:-/nonexistent}" /usr/lib/llvm-*/lib/libclang.so* /usr/lib{,64}/libclang.so* ||
    install_package libclang libclang-dev clang-devel clang llvm
}

# Puts V8's static library where the `v8` crate looks before it downloads.
need_v8() {
  local version target file url cached archive
  version=$(sed -n '/^name = "v8"$/{n;s/version = "\(.*\)"/\1/p;}' "$checkout/Cargo.lock")
  target=$(rustc -vV | sed -n 's/^host: //p')
  file=librusty_v8_simdutf_release_$target.a.gz
  url=${RUSTY_V8_MIRROR:-https://github.com/denoland/rusty_v8/releases/download}/v$version/$file
  cached=${CARGO_HOME:-$HOME/.cargo}/.rusty_v8/${url//[^A-Za-z0-9]/_}
  if [ -f "$cached" ] || [ -n "${RUSTY_V8_ARCHIVE:-}" ]; then return; fi

  mkdir -p "$(dirname "$cached")"
  archive=${ASE_V8_ARCHIVE:-$checkout/../shared/v8/$file}
  [ -f "$archive" ] || [ -z "${ASE_V8_ARCHIVE:-}" ] || fail "ASE_V8_ARCHIVE names no file: $archive"
  has curl || [ -f "$archive" ] || install_package curl curl curl curl curl
  if [ -f "$archive" ]; then
    say "Taking V8 from $archive."
    cp "$archive" "$cached.part"
  elif say "Downloading V8 $version." && ! curl -fL --connect-timeout 20 -o "$cached.part" "$url"; then
    [ "$target" = x86_64-unknown-linux-gnu ] && has apt-get ||
      fail "cannot download $url; fetch it elsewhere and name the file in ASE_V8_ARCHIVE"
    say "V8 cannot be downloaded, so it is built from the crate's sources. That takes about an hour on two cores."
    [ "$(id -u)" = 0 ] || fail "that build installs compilers; run this as root, or set ASE_V8_ARCHIVE"
    if [ -z "${GN:-}" ] && conda_package gn gn; then export GN=$cache/gn/bin/gn; fi
    "$checkout/scripts/v8/build" "$cache/v8" >&2
    cp "$cache/v8/librusty_v8.a.gz" "$cached.part"
  fi
  gzip -t < "$cached.part" || fail "the V8 archive is damaged"
  mv -f "$cached.part" "$cached"
}

# Builds all that the demo and the tests use, so that they share one build.
build() {
  has cargo || fail "Rust is missing; see https://rustup.rs"
  need_compilers
  need_v8
  (cd "$checkout" && cargo build --locked --workspace)
  # shellcheck disable=SC2034
  ase=$(cd "$checkout" && cd "${CARGO_TARGET_DIR:-target}" && pwd)/debug/ase
}

# Node 26 is what scripts are compared with. It goes first on the PATH.
need_node() {
  local version=v26.10.0 system
  if ! { has npm && [ "$(node -p 'parseInt(process.versions.node)' 2>/dev/null)" = 26 ]; }; then
    if [ ! -x "$cache/node/bin/npm" ]; then
      say "Installing Node.js 26 into $cache/node."
      if ! conda_package node nodejs=26; then
        system=$(uname -sm | tr 'A-Z ' 'a-z-' | sed 's/x86_64/x64/; s/aarch64/arm64/')
        mkdir -p "$cache/node"
        curl -fL "https://nodejs.org/dist/$version/node-$version-$system.tar.gz" | tar -xz --strip-components 1 -C "$cache/node"
      fi
    fi
    export PATH=$cache/node/bin:$PATH
  fi
  ASE_TEST_NODE=$(command -v node)
  export ASE_TEST_NODE
}

need_packages() {
  [ "$checkout/node_modules/.package-lock.json" -nt "$checkout/package-lock.json" ] ||
    (cd "$checkout" && npm ci --no-audit --no-fund >&2)
}

need_postgres() {
  if has initdb || any_exists /usr/lib/postgresql/*/bin/initdb; then return; fi
  if [ "$(id -u)" != 0 ] && { [ -x "$cache/postgres/bin/initdb" ] || conda_package postgres postgresql; }; then
    export PATH=$PATH:$cache/postgres/bin
  else
    install_package PostgreSQL postgresql postgresql-server postgresql postgresql@17
    if has brew; then PATH=$PATH:$(brew --prefix postgresql@17)/bin; fi
  fi
}
