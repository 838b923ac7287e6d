import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect, type AddressInfo } from 'node:net';
import { LOOPBACK, type ControlPlane } from '@tenure/sandbox';
import { WebSocketServer } from 'ws';

const [DATA, ERRORS] = [0, 1];

/** The kubelet's side of a port-forward, which the API server dials. `localPort` says where a pod's port really is. */
export async function servePortForwards(
  cluster: ControlPlane,
  localPort: (pod: string, port: number) => Promise<number>,
) {
  const server = createServer(cluster.tls);
  const sockets = new WebSocketServer({ server }).on('connection', async (remote, { url }) => {
    const { pathname, searchParams } = new URL(url, 'https://kubelet');
    const port = Number(searchParams.get('port'));
    const send = (channel: number, data: Buffer) => remote.send(Buffer.concat([Buffer.of(channel), data]));
    for (const channel of [DATA, ERRORS]) send(channel, Buffer.from(Uint16Array.of(port).buffer));
    const pod = connect(await localPort(pathname.split('/')[3], port), LOOPBACK);
    pod.on('data', (data: Buffer) => send(DATA, data));
    pod.on('error', ({ message }) => send(ERRORS, Buffer.from(message))).on('close', () => remote.close());
    remote.on('message', (message: Buffer) => pod.write(message.subarray(1)));
    remote.on('error', () => undefined).on('close', () => pod.destroy());
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    stop() {
      for (const client of sockets.clients) client.terminate();
      server.close();
    },
  };
}
