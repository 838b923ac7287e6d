import fc from 'fast-check';
import {
  contentDigest,
  decodeEvent,
  decodeToken,
  encodeEvent,
  encodeToken,
  EVENT_SIZE_LIMIT,
  eventFor,
  Subjects,
  Tenants,
  Volumes,
} from '.';

const seeded = { seed: 20_261, numRuns: 300 };
const subjects = new Subjects('tenure');
const anyText = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...'._*> \r\n2ef-a') }));

const rawVolume = (metadata = {}, rest = {}) => ({
  metadata: { name: 'data.1', uid: 'u1', resourceVersion: '7', creationTimestamp: '2026-01-01T00:00:00Z', ...metadata },
  spec: { claimRef: { namespace: 'ci-1', name: 'data' } },
  ...rest,
});
const encoded = (event) => encodeEvent({ event, time: 1000, origin: 'watch' });
const decoded = (payload, key = 'data.1') =>
  decodeEvent(subjects, Volumes, subjects.object(Volumes, key), Buffer.from(payload)).event;
const tampered = (changes) =>
  JSON.stringify({ ...JSON.parse(encoded(eventFor(Volumes, rawVolume())).toString()), ...changes });

describe('subjects', () => {
  it('turn any text into one token with no wildcard, and back', () => {
    fc.assert(
      fc.property(anyText, (text) => {
        expect(encodeToken(text)).toMatch(/^[\w-]+$/);
        expect(decodeToken(encodeToken(text))).toBe(text);
      }),
      seeded,
    );
  });

  it('give back the key of a namespaced or cluster-scoped object', () => {
    const name = anyText.filter((text) => text !== '' && !text.includes('/'));
    fc.assert(
      fc.property(fc.array(name, { minLength: 1, maxLength: 2 }), (parts) => {
        expect(subjects.key(Volumes, subjects.object(Volumes, parts.join('/')))).toBe(parts.join('/'));
      }),
      seeded,
    );
  });

  it('never take a stray subject for an object', () => {
    const stray = 'tenure.events.persistentvolume.object._64ata';
    expect(subjects.key(Volumes, stray)).toBe(stray);
  });
});

describe('an event', () => {
  it.each(['updated', 'deleted'])('of type %s survives the bus as a CloudEvent', (type) => {
    const event = eventFor(Volumes, rawVolume(), type);
    expect(JSON.parse(encoded(event).toString())).toMatchObject({
      specversion: '1.0',
      type: `dev.tenure.persistentvolume.${type}.v1`,
      subject: 'data.1',
    });
    expect(decoded(encoded(event))).toEqual(event);
  });

  it('has the same digest after a change that no rule reads, and another after one that a rule does', () => {
    const digest = (...args) => contentDigest(eventFor(Volumes, rawVolume(...args)));
    expect(digest({ resourceVersion: '8', annotations: { note: 'x' } }, { status: { phase: 'Bound' } })).toBe(digest());
    expect(digest({}, { status: { phase: 'Released' } })).not.toBe(digest());
    expect(digest({ uid: 'u2' })).not.toBe(digest());
  });

  it("has the same digest with or without its volume's layout", () => {
    const event = eventFor(Volumes, rawVolume({ labels: { tier: 'fast' } }, { status: { phase: 'Bound' } }));
    const { layout, ...earlier } = event.object;
    expect(layout).toMatchObject({ phase: 'Bound', hasLabels: true, hasAnnotations: false });
    expect(contentDigest(decoded(tampered({ data: earlier })))).toBe(contentDigest(event));
  });

  it('has no layout for a volume that says it is Released there alone', () => {
    const { object } = eventFor(Volumes, rawVolume({}, { status: { phase: 'Bound' } }));
    const data = { ...object, layout: { ...object.layout, phase: 'Released' } };
    expect(decoded(tampered({ data })).object).toEqual({ ...object, layout: undefined });
  });

  it.each([
    ['a field of the wrong type', rawVolume({}, { spec: { claimRef: { namespace: 5 } } }), 'claim.namespace'],
    ['a version that would not guard a write', rawVolume({ resourceVersion: '0' }), 'resourceVersion'],
    ['a name too long for a subject', rawVolume({ name: 'x'.repeat(5000) }), 'over the limit'],
  ])('for an object with %s is malformed', (_, raw, why) => {
    const event = eventFor(Volumes, raw);
    expect(event).toMatchObject({ type: 'malformed', what: 'object', why: expect.stringContaining(why) });
    expect(subjects.object(Volumes, event.key).length).toBeLessThan(1000);
  });

  it.each([
    ['is not JSON', '{"spec', 'not JSON'],
    ['has an unknown version', tampered({ type: 'dev.tenure.persistentvolume.updated.v9' }), 'v9'],
    ['has no data', tampered({ data: undefined }), 'expected object'],
    ['is about another object', encoded(eventFor(Volumes, rawVolume({ name: 'other' }))), 'another object'],
    ['is too large', tampered({ padding: 'x'.repeat(EVENT_SIZE_LIMIT) }), 'over the limit'],
  ])('whose message %s is malformed', (_, payload, why) => {
    expect(decoded(payload)).toMatchObject({
      type: 'malformed',
      what: 'message',
      key: 'data.1',
      why: expect.stringContaining(why),
    });
  });

  it('is malformed, and never throws, whatever the bytes', () => {
    const payloads = fc.oneof(
      fc.uint8Array(),
      fc.json(),
      fc.jsonValue().map((data) => tampered({ data })),
    );
    fc.assert(
      fc.property(payloads, (payload) => decoded(payload).type === 'malformed'),
      seeded,
    );
  });

  it('holds a Tenant of 2,000 namespaces with the longest names', () => {
    const namespaces = Array.from({ length: 2000 }, (_, index) => String(index).padStart(63, 'n'));
    const conditions = ['Ready', 'Cordoned'].map((type) => ({
      type,
      status: 'True',
      reason: 'Succeeded',
      message: 'reconciled',
      lastTransitionTime: '2026-01-01T00:00:00Z',
    }));
    const spaces = namespaces.map((name) => ({ name, uid: crypto.randomUUID(), conditions }));
    const event = eventFor(
      Tenants,
      rawVolume({ name: 'acme' }, { spec: {}, status: { size: 2000, conditions, namespaces, spaces } }),
    );
    expect(event.type).toBe('updated');
    expect(encoded(event).length).toBeLessThan(EVENT_SIZE_LIMIT);
  });
});
