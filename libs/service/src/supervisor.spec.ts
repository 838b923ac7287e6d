import 'reflect-metadata';
import { jest } from '@jest/globals';
import { BusSession } from '@tenure/bus';
import { TenureError } from '@tenure/errors';
import { Telemetry } from '@tenure/telemetry';
import { Health } from './health';
import { Service } from './service';
import { Supervisor } from './supervisor';

afterEach(() => jest.restoreAllMocks());

/** The first log entry, and the readiness, of a service whose session fails with `error`. */
async function afterFailure(error) {
  jest.spyOn(BusSession, 'open').mockRejectedValue(error);
  let write;
  const logged = new Promise((resolve) => (write = (fields, message) => resolve({ ...fields, message })));
  const log = { info: write, warn: write, error: write };
  const service = new Service('test', 'observe', 'one', new Health(log));
  const telemetry = new Telemetry(log, undefined, { gauge() {}, count() {} });
  const supervisor = new Supervisor(service, {}, undefined, telemetry, { bus: {} }, {});
  supervisor.onApplicationBootstrap();
  const result = { entry: await logged, whyNotReady: service.whyNotReady() };
  await supervisor.onModuleDestroy();
  return result;
}

it('logs a bug that ends a session with its stack, and does not blame NATS', async () => {
  const bug = new TypeError('oops');
  expect(await afterFailure(bug)).toEqual({
    entry: { message: 'bug in Tenure', err: bug },
    whyNotReady: 'internal error in Tenure: oops',
  });
});

it('logs a fault of NATS as an outage', async () => {
  const { entry } = await afterFailure(new TenureError('Transient', 'BusUnavailable', 'connection refused'));
  expect(entry).toMatchObject({ message: 'NATS unavailable, retrying', why: 'connection refused' });
});
