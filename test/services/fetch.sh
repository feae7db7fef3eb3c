#!/usr/bin/env bash
# Gets the pinned servers that `make test-services` runs, once, and prints the folder that holds them.
# Needs micromamba and Maven.
set -euo pipefail

keycloak=26.7.3
packages=(minio-server=2025.01.20.14.49.07 meilisearch=1.5.1 opensearch=3.5.0 openjdk=21 rclone=1.73.3)
python_packages=("moto[cognitoidp]==5.1.4" flask==3.1.3 flask-cors==6.1.0 scim2-server==0.8.3 scim2-models==0.12.4)

cache=${XDG_CACHE_HOME:-$HOME/.cache}
# OpenSearch refuses to run as root, and root's home is closed to other users.
[[ $EUID != 0 ]] || cache=/var/cache
pins=$(echo "$keycloak ${packages[*]} ${python_packages[*]}" | cksum | cut -d' ' -f1)
home=$cache/erasure/services-$pins

fetch() {
  rm -rf "$home"
  mkdir -p "$home/keycloak"
  micromamba create --quiet --yes --prefix "$home/conda" --channel conda-forge "${packages[@]}"
  mkdir -p "$home/conda/libexec/opensearch/plugins"

  # Without -U, Maven would remember a failed download for a day.
  (cd "$home" && mvn --quiet --batch-mode -U org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy \
    -Dartifact="org.keycloak:keycloak-quarkus-dist:$keycloak:tar.gz" -DoutputDirectory="$home")
  tar -xzf "$home"/keycloak-*.tar.gz -C "$home/keycloak" --strip-components=1
  rm "$home"/keycloak-*.tar.gz
  # Built now, so that no start has to. With its SSSD provider on, Keycloak looks on the system's D-Bus.
  JAVA_HOME=$home/conda/lib/jvm "$home/keycloak/bin/kc.sh" build --db=dev-file --spi-storage--sssd--enabled=false

  python3 -m venv "$home/python"
  "$home/python/bin/pip" install --quiet --no-compile "${python_packages[@]}"
  touch "$home/complete"
}

mkdir -p "$cache/erasure"
exec 9>"$home.lock"
flock 9
[[ -e $home/complete ]] || fetch >&2
echo "$home"
