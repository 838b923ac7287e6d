import { classify, classifyGrpc, classifyKubernetes, classifySocket, isBug, known, lookUp, TenureError } from '.';

const verdict = ({ errorClass, reason }) => `${errorClass} ${reason}`;
const status = (message, details?) => JSON.stringify({ kind: 'Status', message, details });
const request = { action: 'get secrets ci/a', plural: 'secrets', name: 'a' };
const refusal = 'admission webhook "guard.example.com" denied the request: no';

describe('a Kubernetes answer', () => {
  it.each([
    ['the object is missing', 404, status('not found', { kind: 'secrets', name: 'a' }), 'Gone NotFound'],
    ['its namespace is missing', 404, status('not found', { kind: 'namespaces', name: 'ci' }), 'Gone NamespaceMissing'],
    ['another object is missing', 404, status('not found', { kind: 'secrets', name: 'b' }), 'Pending KindMissing'],
    [
      'a namesake of another kind is missing',
      404,
      status('not found', { kind: 'pods', name: 'a' }),
      'Pending KindMissing',
    ],
    ['the CRD is missing', 404, '404 page not found\n', 'Pending KindMissing'],
    [
      'a built-in group lacks the resource',
      404,
      status('could not find the requested resource', {}),
      'Pending KindMissing',
    ],
    [
      'the namespace is terminating',
      403,
      status('forbidden', { causes: [{ reason: 'NamespaceTerminating' }] }),
      'Gone NamespaceTerminating',
    ],
    ['a right is missing', 403, status('forbidden', { kind: 'secrets', name: 'a' }), 'Denied Forbidden'],
    ['a quota is used up', 403, status('forbidden: exceeded quota: q'), 'Denied QuotaExceeded'],
    ['the credential is bad', 401, status('Unauthorized'), 'Denied Unauthorized'],
    ['a webhook refuses', 400, status(refusal), 'Denied AdmissionRefused'],
    [
      'a webhook refuses as if the object were missing',
      404,
      status(refusal, { kind: 'secrets', name: 'a' }),
      'Denied AdmissionRefused',
    ],
    ['a webhook refuses as if in conflict', 409, status(refusal), 'Denied AdmissionRefused'],
    [
      'a policy refuses',
      422,
      status("ValidatingAdmissionPolicy 'p' with binding 'b' denied request"),
      'Denied AdmissionRefused',
    ],
    [
      'a webhook is down',
      500,
      status('Internal error occurred: failed calling webhook "a.b.c"'),
      'Transient WebhookUnavailable',
    ],
    ['the version is stale', 409, status('the object has been modified'), 'Conflict Conflict'],
    ['the watch is too old', 410, status('too old resource version'), 'Transient Expired'],
    ['the object is invalid', 422, status('is invalid'), 'Terminal Invalid'],
    ['the server is busy', 429, 'Too many requests', 'Transient Throttled'],
    ['a proxy fails', 502, '<html>Bad Gateway</html>', 'Transient ServerError'],
    ['the body is JSON but no Status', 418, 'null', 'Transient ServerError'],
  ])('when %s', (_, code, body, expected) => {
    expect(verdict(classifyKubernetes(request, { code, body }))).toBe(expected);
  });

  it('never takes a 404 for a list as an empty list', () => {
    const error = classifyKubernetes(
      { action: 'list secrets', plural: 'secrets' },
      { code: 404, body: status('no', { kind: 'secrets' }) },
    );
    expect(error.errorClass).toBe('Pending');
  });

  it.each([
    ['3', 3000],
    ['soon', undefined],
    ['-1', undefined],
  ])('reads Retry-After: %s', (retryAfter, expected) => {
    expect(classifyKubernetes(request, { code: 429, body: '', retryAfter }).retryAfterMs).toBe(expected);
  });

  it('says what was tried, and cuts a huge answer short', () => {
    const { message } = classifyKubernetes(request, { code: 502, body: 'x'.repeat(1e6) });
    expect(message).toMatch(/^cannot get secrets ci\/a: x{2000}…$/);
  });
});

it("keeps a credential in a server's words out of the error", () => {
  const words = `${refusal}: dial postgres://admin:hunter2@db`;
  const refused = classifyKubernetes(request, { code: 400, body: status(words, { causes: [{ message: words }] }) });
  expect(refused.message).toContain(`${refusal}: dial postgres://REDACTED@db`);
  expect(JSON.stringify(refused.cause)).not.toContain('hunter2');
  expect(classifyGrpc('delete it', { code: 13, details: words }).message).toContain('postgres://REDACTED@db');
});

it.each([
  [3, 'Terminal InvalidArgument'],
  [4, 'Transient Timeout'],
  [5, 'Gone NotFound'],
  [7, 'Denied PermissionDenied'],
  [12, 'Terminal Unimplemented'],
  [13, 'Transient ServerError'],
  [14, 'Transient Unreachable'],
  [16, 'Denied Unauthenticated'],
  [undefined, 'Transient ServerError'],
])('gRPC status %s is %s', (code, expected) => {
  expect(verdict(classifyGrpc('delete it', { code, details: 'why' }))).toBe(expected);
});

describe.each([
  ['classify', classify],
  ['classifySocket', (error) => classifySocket('the server', error)],
  ['classifyGrpc', (error) => classifyGrpc('delete it', error)],
])('%s', (_, classifier) => {
  it.each([
    new TypeError('oops'),
    new RangeError('oops'),
    new ReferenceError('oops'),
    Object.assign(new TypeError('oops'), { code: 'ERR_INVALID_ARG_TYPE' }),
  ])('reports %s as an internal error, and keeps it for its stack', (cause) => {
    const error = classifier(cause);
    expect(error).toMatchObject({ reason: 'Unexpected', message: 'internal error in Tenure: oops', cause });
    expect(isBug(error)).toBe(true);
  });

  it.each([
    Object.assign(new TypeError('Invalid character in header content'), { code: 'ERR_INVALID_CHAR' }),
    Object.assign(new RangeError('Port should be >= 0 and < 65536'), { code: 'ERR_SOCKET_BAD_PORT' }),
    new Error('socket hang up'),
  ])('does not take %s for a bug', (cause) => {
    expect(isBug(classifier(cause))).toBe(false);
    expect(classifier(cause).message).not.toContain('internal error');
  });
});

it('puts a socket error in plain words, and keeps its cause', () => {
  const cause = { code: 'ECONNREFUSED' };
  expect(classifySocket('the server', cause)).toMatchObject({
    errorClass: 'Transient',
    message: 'cannot reach the server: connection refused',
    cause,
  });
});

it('classifies an error once, and an unknown one as Transient', () => {
  const error = new TenureError('Denied', 'Forbidden', 'no');
  for (const again of [classify(error), classifyGrpc('', error), classifySocket('', error)]) expect(again).toBe(error);
  expect([null, 'text', new TypeError('bug')].map((thrown) => classify(thrown).errorClass)).toEqual(
    Array(3).fill('Transient'),
  );
});

describe('a lookup', () => {
  const failing = (errorClass) => lookUp(Promise.reject(new TenureError(errorClass, 'Reason', 'failed')));

  it('is absent after a Gone error', async () => {
    expect(await failing('Gone')).toEqual({ state: 'absent' });
  });

  it.each(['Conflict', 'Pending', 'Transient', 'Denied', 'Terminal'])(
    'is not known after a %s error',
    async (errorClass) => {
      const lookup = await failing(errorClass);
      expect(() => known(lookup)).toThrow('failed');
    },
  );
});

it("never repeats the path of a webhook's URL, which may be a token", () => {
  const body = JSON.stringify({
    message: 'failed calling webhook "a": Post "https://hook:8443/s3cret?timeout=30s": EOF',
  });
  expect(classifyKubernetes({ action: 'patch x' }, { code: 500, body }).message).toBe(
    'cannot patch x: failed calling webhook "a": Post "https://hook:8443": EOF',
  );
});
