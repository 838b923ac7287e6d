import { JetStreamApiError, JetStreamError } from '@nats-io/jetstream';
import {
  AuthorizationError,
  InvalidArgumentError,
  NoRespondersError,
  PermissionViolationError,
  ProtocolError,
  RequestError,
  TimeoutError,
  UserAuthenticationExpiredError,
} from '@nats-io/transport-node';
import { classifyNats, hasNoResponders } from './nats-errors';

const api = (err_code, description) => new JetStreamApiError({ code: 400, err_code, description });
const request = (cause) => new RequestError(cause.message, { cause });

it.each([
  [api(10059, 'stream not found'), 'Gone StreamMissing'],
  [api(10037, 'no message found'), 'Gone MessageMissing'],
  [api(10071, 'wrong last sequence: 4'), 'Conflict WrongSequence'],
  [api(10054, 'message size exceeds maximum allowed'), 'Terminal MessageTooLarge'],
  [api(10077, 'maximum bytes exceeded'), 'Denied BusFull'],
  [InvalidArgumentError.format('payload', 'max_payload size exceeded'), 'Terminal MessageTooLarge'],
  [new AuthorizationError('Authorization Violation'), 'Denied BusRefused'],
  [new UserAuthenticationExpiredError('User Authentication Expired'), 'Denied BusRefused'],
  [new ProtocolError('User Authentication Revoked'), 'Denied BusRefused'],
  [request(new PermissionViolationError('Permissions Violation', 'publish', 'a')), 'Denied BusRefused'],
  [request(new NoRespondersError('authentication.events')), 'Transient BusUnavailable'],
  [new TimeoutError(), 'Transient BusUnavailable'],
  [{ code: 'ECONNREFUSED', message: 'connection refused' }, 'Transient BusUnavailable'],
  [new TypeError('oops'), 'Transient Unexpected'],
])('classifies %s as %s', (error, expected) => {
  const { errorClass, reason } = classifyNats('publish', error);
  expect(`${errorClass} ${reason}`).toBe(expected);
});

it.each([
  [request(new NoRespondersError('a')), true],
  [Object.assign(new JetStreamError('no responders'), { code: 503 }), true],
  [Object.assign(new JetStreamError('consumer deleted'), { code: 409 }), false],
  [new TimeoutError(), false],
])('tells whether %s means that nothing listened', (error, expected) => {
  expect(hasNoResponders(error)).toBe(expected);
});
