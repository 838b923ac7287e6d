import { ClusterSecrets } from '@tenure/events';
import { withReasons } from './fix';

it('offers a write that mends two findings only if both reasons are chosen', () => {
  const change = { verb: 'patch', kind: ClusterSecrets, object: { namespace: 'argocd', name: 'local' } };
  const both = { finding: { reason: 'Missing' }, otherReasons: ['Missing', 'Forbidden'], done: 'prune', change };
  const told = [];
  const { write } = process.stderr;
  process.stderr.write = (text) => told.push(text);
  try {
    expect(withReasons([both], ['Missing'])).toEqual([]);
    expect(withReasons([both], ['Forbidden', 'Missing'])).toEqual([both]);
  } finally {
    process.stderr.write = write;
  }
  expect(told).toEqual([expect.stringMatching(/^Skipped Secret argocd\/local: prune\. It also repairs Forbidden/)]);
});
