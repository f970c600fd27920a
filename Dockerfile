# Any image with a Rust toolchain of at least Cargo.toml's rust-version, a C compiler, make and glibc.
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# The result is the binary and the three or four shared libraries that it loads.
RUN cargo build --profile dist --features jemalloc --locked --bin upgate \
 && install -D target/dist/upgate /image/upgate \
 && for library in $(ldd /image/upgate | grep -o '/[^ ]*'); do install -D "$library" "/image$library"; done

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/upgate"]
CMD ["serve"]
