# From the root of the repository: docker build --file deploy/Dockerfile --tag tesela .

FROM node:20-bookworm AS build
WORKDIR /source
COPY . .
RUN npm run binary

FROM debian:bookworm-slim
COPY --from=build /source/build/tesela /usr/local/bin/tesela
RUN groupadd --gid 65532 tesela \
 && useradd --uid 65532 --gid tesela --no-create-home --shell /usr/sbin/nologin tesela \
 && install --directory --owner tesela --group tesela --mode 0700 /var/lib/tesela /var/cache/tesela
USER 65532:65532

# A node refuses to serve a network without TLS, so give it TESELA_TLS=true or, for a trial, --insecure.
ENV TESELA_HOST=0.0.0.0 \
    TESELA_DATA_DIR=/var/lib/tesela \
    XDG_CACHE_HOME=/var/cache/tesela
VOLUME /var/lib/tesela
EXPOSE 27017

ENTRYPOINT ["tesela"]
CMD ["start"]
