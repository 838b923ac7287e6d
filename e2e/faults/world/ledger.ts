// The ledger's ConfigMaps as etcd has them, read with none of Tenure's code.
import { crd, type AuditEvent } from '@tenure/sandbox';
import type { History, Stored } from './history';

export const BUCKET_API = 's3.aws.m.upbound.io/v1beta1';

export function bucketCrd() {
  const definition: Stored = crd(BUCKET_API, 'Bucket');
  definition.spec.names.categories = ['managed'];
  return definition;
}

/** How the workload will delete a bucket, for the oracle. */
export const FATE = 'rig.test/fate';
export type Fate = 'cleaned' | 'retained' | 'stripped' | 'failed' | 'stripped first';

/** The rig's kubeconfig names no namespace, so `default` is Tenure's own. */
const OWN = /^default\/tenure-(ledger|followed)-\d+$/;
const partOf = ({ namespace, name }: { namespace?: string; name?: string }) => OWN.exec(`${namespace}/${name}`)?.[1];

export const isLedgerWrite = ({ verb, objectRef }: AuditEvent) =>
  verb === 'patch' && objectRef.resource === 'configmaps' && partOf(objectRef) !== undefined;

export const textsIn = (history: History, part: 'ledger' | 'followed'): string[] =>
  history
    .all('configmaps')
    .flatMap(({ metadata, data = {} }) => (partOf(metadata) === part ? Object.values(data) : []));

export const entriesIn = (history: History): Stored[] => textsIn(history, 'ledger').map((text) => JSON.parse(text));

/** Whether the object is in Tenure's stored list of the objects that could leak something. */
export const isListed = (history: History, uid: string) =>
  textsIn(history, 'followed').some((row) => row.includes(uid));
