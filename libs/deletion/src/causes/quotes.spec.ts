import { recentWarnings } from './quotes';

it("redacts an Event's reason, where some controllers put the whole error", async () => {
  const event = {
    metadata: { creationTimestamp: '2026-01-01T00:00:00Z' },
    involvedObject: { uid: 'u' },
    reason: 'dial postgres://admin:hunter2x@db',
    message: 'failed',
  };
  const evidence = {
    context: { policy: { readsSensitive: true }, now: () => Date.parse(event.metadata.creationTimestamp) },
    scopeOf: (namespace) => namespace,
    collect: (_purpose, _type, _options, pick) => Promise.resolve({ objects: pick(event) }),
  };
  const warnings = await recentWarnings(evidence, { metadata: { uid: 'u' } });
  expect(JSON.stringify(warnings)).toContain('postgres://REDACTED@db');
});
