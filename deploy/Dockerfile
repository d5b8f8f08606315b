# From the repository's root: docker build -f deploy/Dockerfile -t imbridge .
FROM node:22-bookworm-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates git openssh-client python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

# The agents to install, as npm packages. Add your project's own tools after this.
ARG AGENTS="@anthropic-ai/claude-code"
RUN npm install --global $AGENTS && npm cache clean --force

COPY . /usr/src/imbridge
RUN python3 -m venv /opt/imbridge \
    && /opt/imbridge/bin/pip install --no-cache-dir \
        --constraint /usr/src/imbridge/constraints.txt '/usr/src/imbridge[matrix]' \
    && ln -s /opt/imbridge/bin/imbridge /usr/local/bin/imbridge

# Match the owner of the project's folder on the host.
ARG UID=1000
RUN userdel --remove node && useradd --create-home --uid "$UID" imbridge
USER imbridge
WORKDIR /home/imbridge

HEALTHCHECK --interval=60s --start-period=60s CMD ["imbridge", "status"]
ENTRYPOINT ["tini", "--", "imbridge"]
CMD ["connect"]
