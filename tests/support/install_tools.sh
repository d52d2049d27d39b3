#!/usr/bin/env bash
# `make test-tools`: installs the servers, programs and models without which some tests are skipped.
# It is written for Debian and Ubuntu, and starts no service. Programs go into .tools/, and models into the Hugging Face
# cache. Only chromium and systemd are installed on the system, which takes root. What is there already is kept.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit
tools="$PWD/.tools"
export PATH="$tools/bin:$PATH"
mkdir -p "$tools/bin"

has() { command -v "$1" >/dev/null; }

require() {
    has "$1" && return
    echo "This needs $1: $2" >&2
    return 1
}

link() { test -x "$1" && ln -sf "$1" "$tools/bin/"; }

# Unpacks Debian packages, since installing one could start a service. Package lists of its own need no root.
unpack() (
    require apt-get "on another system, install $1 with its package manager."
    mkdir -p "$tools/debian/lists/partial"
    cd "$tools/debian"
    apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" download "$@"
    for package in "$@"; do dpkg -x "$package"_*.deb . && rm "$package"_*.deb; done
)

from_debian() {
    has "$(basename "$2")" && return
    [ -x "$tools/debian/$2" ] || unpack "$1"
    link "$tools/debian/$2"
}

from_conda() {
    [ -d "$1/bin" ] && return
    require micromamba "see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    micromamba create --quiet --yes --override-channels -c conda-forge --prefix "$@"
}

on_the_system() {
    has "$2" && return
    [ "$(id -u)" = 0 ] || require "$2" "sudo apt-get install $1"
    apt-get update -qq
    apt-get install -qq --no-install-recommends "$1"
}

install_git() { on_the_system git git; }
install_chromium() { on_the_system chromium chromium; }
install_systemd-analyze() { on_the_system systemd systemd-analyze; }
install_nats-server() { from_debian nats-server usr/sbin/nats-server; }
install_models() { .venv/bin/python tests/support/hub_models.py; }

install_bubblewrap() {
    from_debian bubblewrap usr/bin/bwrap
    bwrap --unshare-all --unshare-user --disable-userns --ro-bind / / --proc /proc true && return
    echo "This needs bubblewrap 0.8 or later, on a system that lets it make user namespaces." >&2
    return 1
}

install_ngircd() {
    has ngircd && return
    [ -x "$tools/debian/usr/sbin/ngircd" ] || unpack ngircd libident libwrap0
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' \
        "$(dirname "$tools"/debian/usr/lib/*/libident.so.0)" "$tools/debian/usr/sbin/ngircd" >"$tools/bin/ngircd"
    chmod +x "$tools/bin/ngircd"
}

# It has an environment of its own, so that its dependencies are not ours.
install_synapse() {
    has synapse_homeserver && return
    .venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python "$tools/synapse"
    .venv/bin/uv pip install --quiet --python "$tools/synapse" matrix-synapse==1.163.2
    link "$tools/synapse/bin/synapse_homeserver"
}

install_npm-packages() {
    require npm "sudo apt-get install npm"
    npm install --loglevel=error --no-audit --no-fund --prefix "$tools/npm" @asyncapi/specs@6.11.1 \
        @modelcontextprotocol/server-everything@2026.8.31 @nats-io/transport-node@3.5.0 dockerfile-utils@0.16.3
    link "$tools/npm/node_modules/.bin/mcp-server-everything"
    link "$tools/npm/node_modules/.bin/dockerfile-utils"
}

install_llama-server() {
    has llama-server && return
    from_conda "$tools/conda" 'llama.cpp=*=cpu*'
    link "$tools/conda/bin/llama-server"
}

install_docker-compose() {
    has docker-compose && [[ "$(docker-compose version --short)" != 1.* ]] && return
    from_conda "$tools/compose" docker-compose
    link "$(find "$tools/compose" -name docker-compose -type f -executable -print -quit)"
}

install_postgresql() {
    # As root, the tests run it as `nobody`, who may be unable to reach the checkout.
    if [ "$(id -u)" = 0 ] && [ ! -e "$tools/postgres" ]; then
        ln -sfn "$(mktemp -d /tmp/hubbub-postgres-XXXXXX)" "$tools/postgres"
        chmod 755 "$tools/postgres"
    fi
    from_conda "$(realpath "$tools/postgres")/env" 'postgresql=18' pgvector
    link "$tools/postgres/env/bin/initdb"
}

failed=()
for tool in git nats-server bubblewrap ngircd synapse npm-packages llama-server docker-compose postgresql models \
    chromium systemd-analyze; do
    echo "== $tool" >&2
    (set -e && "install_$tool")
    # Not `||`, under which bash would ignore `set -e`.
    [ $? = 0 ] || failed+=("$tool")
done

if [ "${#failed[@]}" != 0 ]; then
    echo "Not installed: ${failed[*]}. The cause is under each name above; mend it, and run make test-tools again." >&2
    exit 1
fi
echo "All is installed. To run every test: make test ARGS=--slow" >&2
