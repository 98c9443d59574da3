FROM node:24 AS helm
ARG HELM_VERSION=4.2.0
RUN archive="helm-v$HELM_VERSION-linux-$(dpkg --print-architecture).tar.gz" \
  && curl -fsSL --remote-name-all "https://get.helm.sh/$archive" "https://get.helm.sh/$archive.sha256sum" \
  && sha256sum --check "$archive.sha256sum" \
  && tar -xzf "$archive" --strip-components=1 --wildcards "*/helm"
