FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /remrag .

FROM alpine:3.22
RUN adduser -D -u 10001 remrag && install -d -o remrag /data
COPY --from=build /remrag /usr/local/bin/remrag
USER remrag
# The local model is downloaded into the volume on first start.
ENV REMRAG_DATA=/data/store REMRAG_MODEL_CACHE=/data/models REMRAG_HOST=0.0.0.0 REMRAG_LOG_FORMAT=json
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=2m CMD wget -q -O /dev/null http://127.0.0.1:8000/readyz
ENTRYPOINT ["remrag"]
CMD ["serve"]
