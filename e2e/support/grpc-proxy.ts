import { once } from 'node:events';
import http2, { type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { listen, LOOPBACK } from '@tenure/sandbox';

/** `undefined` forwards the call, and `hang` never answers. `forward` may be awaited before an answer is made up. */
export type GrpcFault = undefined | void | 'hang' | { code: number; message: string };
export type GrpcIntercept = (
  method: string,
  forward: () => Promise<unknown>,
  request: Buffer,
) => GrpcFault | Promise<GrpcFault>;

const ignore = () => undefined;

/** A proxy for a gRPC server, for faults that the server cannot be made to show. Its fields may be changed at any time. */
export async function startGrpcProxy(upstream: string) {
  const sockets = new Set<net.Socket>();

  async function forward(headers: IncomingHttpHeaders, body: Buffer) {
    const session = http2.connect(`http://${upstream}`).on('error', ignore);
    try {
      const request = session.request({ ...headers, ':scheme': 'http' }).end(body);
      let trailers: IncomingHttpHeaders | undefined;
      request.on('trailers', (received) => (trailers = received));
      const [[head], content] = await Promise.all([once(request, 'response'), buffer(request)]);
      return { head, content, trailers };
    } finally {
      session.close();
    }
  }

  async function serve(stream: ServerHttp2Stream, headers: IncomingHttpHeaders) {
    const method = headers[':path']!.split('/').at(-1)!;
    const chunks: Buffer[] = [];
    const ended = once(stream, 'end');
    stream.on('data', (chunk: Buffer) => chunks.push(chunk));
    await ended;
    const send = () => forward(headers, Buffer.concat(chunks));
    proxy.calls.push(method);
    const fault = await proxy.intercept?.(method, send, Buffer.concat(chunks));
    if (fault === 'hang') return;
    if (fault) {
      const status = { 'grpc-status': fault.code, 'grpc-message': encodeURI(fault.message) };
      return stream.respond({ ':status': 200, 'content-type': 'application/grpc', ...status }, { endStream: true });
    }
    const { head, content, trailers } = await send();
    if (!trailers) return stream.respond(head, { endStream: true });
    stream.respond(head, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers)).end(content);
  }

  const server = net.createServer((socket) => {
    proxy.accepted++;
    sockets.add(socket.on('error', ignore).on('close', () => sockets.delete(socket)));
    if (proxy.frozen) return void socket.resume();
    const inner = proxy.tls ? http2.createSecureServer({ ...proxy.tls, requestCert: true }) : http2.createServer();
    inner.on('stream', (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => {
      serve(stream.on('error', ignore), headers).catch(() => stream.close(http2.constants.NGHTTP2_REFUSED_STREAM));
    });
    inner.emit('connection', socket);
  });
  const port = await listen(server);
  const proxy = {
    address: `${LOOPBACK}:${port}`,
    intercept: undefined as GrpcIntercept | undefined,
    /** With this, the proxy demands a client certificate that `ca` has signed. */
    tls: undefined as { cert: string; key: string; ca: string } | undefined,
    /** Takes connections and never answers, as the kernel does for a stopped process. */
    frozen: false,
    /** The names of the methods that were called, such as `DeleteNamespace`. */
    calls: [] as string[],
    accepted: 0,
    open: () => sockets.size,
    async stop() {
      for (const socket of sockets) socket.destroy();
      await new Promise((closed) => server.close(closed));
    },
  };
  return proxy;
}

export type GrpcProxy = Awaited<ReturnType<typeof startGrpcProxy>>;
