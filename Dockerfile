# Gives the same files and settings as `make image`, on any system with a container engine.
# The builder needs glibc 2.34 or later, for the static binary to resolve host names.
FROM golang:1.26-bookworm AS build
ENV GOFLAGS=-trimpath GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make image IMAGE=/layer.tar IMAGEFLAGS=-layer && mkdir /image && tar -xpf /layer.tar -C /image

FROM scratch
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
