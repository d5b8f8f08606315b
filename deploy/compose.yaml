# PROJECT=/path/to/shop docker compose -f deploy/compose.yaml up --detach
# The first time, see docs/deploy.md.
name: imbridge
services:
  imbridge:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        UID: ${PROJECT_UID:-1000}
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs:
      - /tmp:exec
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
      # Docker's defaults keep bubblewrap from running, so the agent shares the container with
      # the bridge and its tokens. These three trade some of the container's walls for the sandbox.
      # - seccomp=unconfined
      # - apparmor=unconfined
      # - systempaths=unconfined
    volumes:
      - home:/home/imbridge # configuration, state and the agent's login
      - ${PROJECT:?set PROJECT to the folder of your project}:/project

volumes:
  home:
