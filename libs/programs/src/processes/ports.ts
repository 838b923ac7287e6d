import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import type http from 'node:http';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { messageOf } from '@tenure/errors';

export const LOOPBACK = '127.0.0.1';

/** Listens on loopback, on any free port unless one is given, and returns the port. */
export async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
}

/**
 * A port that stays free while its server is down for a restart. It is below the range that the kernel gives to
 * outgoing connections, and the UDP port of the same number is held as a claim that other sandboxes respect.
 */
export async function freePort(): Promise<number> {
  for (let tries = 1; ; tries++) {
    const port = randomInt(20_000, 32_000);
    const claim = createSocket('udp4').unref();
    try {
      await once(claim.bind({ port, address: LOOPBACK, exclusive: true }), 'listening');
      const probe = createServer();
      await listen(probe, port);
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      claim.close();
      if (tries === 100) throw error;
    }
  }
}

/** `start` chooses ports. It is retried if another process took one before the server could bind it. */
export async function retryIfPortTaken<T>(start: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await start();
    } catch (error) {
      if (tries === 4 || !/(address|port)\b.* in use|EADDRINUSE/i.test(messageOf(error))) throw error;
    }
  }
}

/** Closes at once, without waiting for open requests. */
export function closeServer(server: Pick<http.Server, 'close' | 'closeAllConnections'>): Promise<void> {
  return new Promise((resolve) => {
    server.close(() => resolve());
    server.closeAllConnections();
  });
}
