import { createServer as createHttpServer } from 'node:http';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { once } from 'node:events';
import { pipeline, type Duplex } from 'node:stream';
import { LOOPBACK } from '@tenure/sandbox';

/**
 * An HTTP proxy and a SOCKS5 proxy. Each notes where it was asked to go, and then leads to `port` on loopback, so the
 * name that a client asks for need not exist.
 */
export async function startTunnels(port: number) {
  const asked: string[] = [];
  const sockets = new Set<Duplex>();
  const join = (client: Duplex) => pipeline(client, connect(port, LOOPBACK), client, () => undefined);

  const http = createHttpServer().on('connect', ({ url, headers }, client) => {
    const login = atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '');
    if (login.endsWith(':wrong')) return void client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    asked.push(`http ${login && `${login}@`}${url}`);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    join(client);
  });

  async function speakSocks(client: Socket) {
    await once(client, 'data');
    client.write(Buffer.from([5, 0]));
    const [request] = (await once(client, 'data')) as [Buffer];
    const isName = request[3] === 3;
    const host = isName ? request.subarray(5, -2).toString() : request.subarray(4, -2).join('.');
    asked.push(`socks ${host}:${request.readUInt16BE(request.length - 2)}`);
    client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    join(client);
  }
  const socks = createServer((client) => void speakSocks(client).catch(() => client.destroy()));

  async function addressOf(server: Server) {
    server.on('connection', (socket) => sockets.add(socket.on('error', () => undefined)));
    await once(server.listen(0, LOOPBACK), 'listening');
    return `${LOOPBACK}:${(server.address() as { port: number }).port}`;
  }
  return {
    asked,
    http: await addressOf(http),
    socks: await addressOf(socks),
    stop() {
      for (const server of [http, socks]) server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
