# From the project's root: docker build -f docker/Dockerfile -t streamer .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY streamer streamer
# A read-only image cannot write bytecode, so it is made here for all that `streamer run` needs.
RUN python -m venv --without-pip /opt/streamer \
 && python -m pip --python /opt/streamer/bin/python install --no-cache-dir --no-compile '.[confluent]' \
 && find /opt/streamer/lib -type d -name tests -prune -exec rm -r {} + \
 && /opt/streamer/bin/python -m compileall -q -j 0 -x '/(plotly|river|scipy)/' /opt/streamer/lib

FROM python:3.11-slim
COPY --from=build /opt/streamer /opt/streamer
RUN useradd --uid 10001 --no-create-home streamer \
 && install -d -o streamer /var/cache/streamer /data
ENV PATH=/opt/streamer/bin:$PATH NUMBA_CACHE_DIR=/var/cache/streamer
# Keeps the compiled kernels between starts. Where it cannot be written, they are compiled at each start.
VOLUME /var/cache/streamer
WORKDIR /data
USER 10001
EXPOSE 9464
ENTRYPOINT ["streamer"]
CMD ["run"]
