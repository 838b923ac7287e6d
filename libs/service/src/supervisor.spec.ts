import 'reflect-metadata';
import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { jest } from '@jest/globals';
import { pause } from '@tenure/async';
import { BusSession } from '@tenure/bus';
import { TenureError } from '@tenure/errors';
import { Telemetry } from '@tenure/telemetry';
import { Health } from './health';
import { Service } from './service';
import { Supervisor } from './supervisor';

afterEach(() => jest.restoreAllMocks());

function supervised(write) {
  const log = { info: write, warn: write, error: write };
  const service = new Service('test', 'observe', 'one', new Health(log));
  const telemetry = new Telemetry(log, undefined, { gauge() {}, count() {} });
  const supervisor = new Supervisor(service, {}, undefined, telemetry, { bus: {} }, {});
  supervisor.onApplicationBootstrap();
  return { service, supervisor };
}

/** The first log entry, and the readiness, of a service whose session fails with `error`. */
async function afterFailure(error) {
  jest.spyOn(BusSession, 'open').mockRejectedValue(error);
  let write;
  const logged = new Promise((resolve) => (write = (fields, message) => resolve({ ...fields, message })));
  const { service, supervisor } = supervised(write);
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

it('lets go of the error that ended a session, because its stack would keep that session in memory', async () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  let ended, reopen;
  const reopened = new Promise((resolve) => (reopen = resolve));
  const open = jest.spyOn(BusSession, 'open').mockImplementation(async (...[, , , signal]) => {
    if (ended) await (reopen(), once(signal, 'abort'));
    const error = new TenureError('Transient', 'BusUnavailable', 'connection refused');
    ended ??= new WeakRef(error);
    throw error;
  });
  const { supervisor } = supervised(() => undefined);
  await reopened;
  // The mock keeps what it has thrown.
  open.mockClear();
  let isKept = true;
  for (let tries = 0; isKept && tries < 10; tries++) {
    await pause(10);
    collectGarbage();
    isKept = ended.deref() !== undefined;
  }
  await supervisor.onModuleDestroy();
  expect(isKept).toBe(false);
});
