import {
  Child,
  findProgram,
  freePort,
  inScratch,
  LOOPBACK,
  probe,
  retryIfPortTaken,
  type Progress,
} from '@tenure/programs';

// Each of these would otherwise listen on every interface.
const UNUSED_LISTENERS = [
  'admin.http.host-port',
  'collector.http-server.host-port',
  'http-server.host-port',
  'query.grpc-server.host-port',
  'processor.jaeger-binary.server-host-port',
  'processor.jaeger-compact.server-host-port',
  'processor.zipkin-compact.server-host-port',
];

export interface Jaeger {
  /** The address of Jaeger's web page and API. */
  url: string;
  /** Where Jaeger takes spans. This version speaks Zipkin, and not OTLP. */
  zipkinUrl: string;
  close(): Promise<void>;
}

/** `spansHost` is the address on which Jaeger takes spans. */
export async function startJaeger(progress?: Progress, spansHost = LOOPBACK): Promise<Jaeger> {
  const command = await findProgram('jaeger-all-in-one', progress);
  const address = async (host = LOOPBACK): Promise<string> => `${host}:${await freePort()}`;
  return retryIfPortTaken(() =>
    inScratch('jaeger', async (scratch) => {
      const [query, zipkin, collector] = [await address(), await address(spansHost), await address()];
      const url = `http://${query}`;
      const child = await new Child({
        name: 'jaeger',
        command,
        args: [
          ...UNUSED_LISTENERS.map((flag) => `--${flag}=${LOOPBACK}:0`),
          `--query.http-server.host-port=${query}`,
          `--collector.zipkin.host-port=${zipkin}`,
          `--collector.grpc-server.host-port=${collector}`,
          `--reporter.grpc.host-port=${collector}`,
          '--memory.max-traces=20000',
        ],
        dir: scratch.dir,
        // Stops Jaeger from tracing itself.
        env: { JAEGER_DISABLED: 'true' },
        ready: async () => (await probe(`${url}/api/services`)).status === 200,
      }).start();
      return {
        url,
        zipkinUrl: `http://${zipkin}/api/v2/spans`,
        close: () => child.kill().then(() => scratch.remove()),
      };
    }),
  );
}
