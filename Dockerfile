# Gives the same files and settings as `make image`, on any system with a container engine.
# With `--target jvm`, gives those of `make image-jvm`.
# The builder needs glibc 2.34 or later, for the static binary to resolve host names.
FROM golang:1.26-bookworm AS build
ENV GOFLAGS=-trimpath GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make image IMAGE=/layer.tar IMAGEFLAGS=-layer && mkdir /image && tar -xpf /layer.tar -C /image

FROM scratch AS plain
COPY --from=build /image/etc /etc
COPY --from=build /image/usr /usr
COPY --from=build --chown=65532:65532 /image/data /data
USER 65532:65532
WORKDIR /data
ENV PATH=/usr/bin TMPDIR=/data
VOLUME /data
EXPOSE 8083/tcp
STOPSIGNAL SIGTERM
HEALTHCHECK --interval=10s --timeout=15s --start-period=45s --retries=3 CMD ["/usr/bin/tidemark","health"]
ENTRYPOINT ["/usr/bin/tidemark"]
CMD ["worker"]

FROM build AS build-jvm
RUN apt-get update && apt-get install --yes --no-install-recommends openjdk-17-jdk-headless
RUN make image-jvm IMAGE_JVM=/jvm.tar IMAGEFLAGS=-layer && mkdir /jvm && tar -xpf /jvm.tar -C /jvm

FROM plain AS jvm
COPY --from=build-jvm /jvm/ /
ENV PATH=/usr/bin:/usr/lib/jvm/java/bin TMPDIR=/data JAVA_HOME=/usr/lib/jvm/java LANG=C.UTF-8

# The last stage is the default target.
FROM plain
