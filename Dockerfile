FROM rust:1.95-alpine AS build
RUN apk add --no-cache ca-certificates musl-dev
WORKDIR /build
COPY Cargo.toml Cargo.lock build.rs ./
COPY config/profiles config/profiles
COPY src src
RUN cargo build --locked --release --bin gatescale

# The binary is static and holds its own time zones. The certificates are for Prometheus servers behind HTTPS.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /build/target/release/gatescale /gatescale
USER 65532:65532
ENTRYPOINT ["/gatescale"]
CMD ["run"]
