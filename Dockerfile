FROM python:3.14-slim

# `gpu` adds torch with CUDA, which takes several GB, and the C compiler with which Triton builds its launcher.
ARG EXTRA=""

# Redis is for `serve` without REDIS_URL.
RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server ${EXTRA:+gcc libc6-dev} \
    && rm -rf /var/lib/apt/lists/*

# Dependencies get a layer of their own, which a change to the source does not rebuild.
WORKDIR /source
COPY constraints.txt pyproject.toml ./
RUN pip install --no-cache-dir --constraint constraints.txt uv \
    && uv pip install --system --no-cache --only-binary :all: --compile-bytecode --constraint constraints.txt \
        --requirements pyproject.toml ${EXTRA:+--extra "$EXTRA"}

COPY . .
RUN uv pip install --system --no-cache --no-deps --compile-bytecode . && useradd --create-home equipoint

USER equipoint
WORKDIR /home/equipoint
RUN mkdir data
ENV EQUIPOINT_DATA=/home/equipoint/data

EXPOSE 8000
ENTRYPOINT ["equipoint"]
CMD ["serve", "--host", "0.0.0.0"]
