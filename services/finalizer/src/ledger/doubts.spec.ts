import { Catalogue } from '@tenure/deletion';
import type { Hold } from '@tenure/events';
import { withDoubts } from './doubts';

const SURE = { state: 'confirmed', why: 'Its controller was gone.' } as const;
const TERMINATING = { since: 0, inTenant: false };

const entryOn = (apiVersion: string, plural: string, finalizer: string) =>
  new Catalogue().entryFor({ apiVersion, plural }, finalizer);
const entries = {
  'a KafkaTopic': entryOn('kafka.strimzi.io/v1', 'kafkatopics', 'strimzi.io/topic-operator'),
  "Percona's claims": entryOn('pxc.percona.com/v1', 'perconaxtradbclusters', 'percona.com/delete-pxc-pvc'),
  'a load balancer': entryOn('v1', 'services', 'service.kubernetes.io/load-balancer-cleanup'),
  "Argo CD's hook": entryOn('argoproj.io/v1alpha1', 'applications', 'post-delete-finalizer.argocd.argoproj.io'),
};

it.each([
  ['a KafkaTopic', ['topic orders'], undefined, 'confirmed'],
  ['a KafkaTopic', ['topic orders'], TERMINATING, 'unconfirmed'],
  ["Percona's claims", ['database cluster main'], undefined, 'confirmed'],
  ["Percona's claims", ['database cluster main'], TERMINATING, undefined],
  ['a load balancer', ['load balancer 192.0.2.1'], TERMINATING, 'confirmed'],
  ['a load balancer', [], undefined, 'unconfirmed'],
  ["Argo CD's hook", [], undefined, 'confirmed'],
])(
  'takes the skipped clean-up of %s named %j, with namespace deletion %j, for %s',
  (what, things, terminating, state) => {
    expect(withDoubts(SURE, { hold: { things } as Hold, terminating }, entries[what])?.state).toBe(state);
  },
);
