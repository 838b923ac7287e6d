# From the repository's root: docker build -f deploy/Dockerfile -t REGISTRY/tenure:0.1.0 .

# The bundle is plain JavaScript, so one native build serves every target platform.
FROM --platform=$BUILDPLATFORM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --include=dev
COPY .swcrc tsconfig.json tsconfig.base.json ./
COPY tools/build.mjs tools/
COPY libs libs
COPY services services
COPY cli cli
RUN node tools/build.mjs

FROM node:24-slim
COPY --from=build /src/dist /opt/tenure
COPY LICENSE /opt/tenure/
RUN ln -s /opt/tenure/tenure.mjs /usr/local/bin/tenure
# The user is a number, because the kubelet cannot tell whether a name is root. Tenure writes no file.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tenure"]
CMD ["--help"]
