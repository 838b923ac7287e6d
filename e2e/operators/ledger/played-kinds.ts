// Three operators, played after their source: crossplane-runtime 2.3.4, ACK's runtime 0.61, and RabbitMQ's topology operator.
import { condition, crd, type Manifest } from '@tenure/sandbox';
import { object } from '../../support/stuck';
import type { Thing } from './operator';

/** What one reconcile of a deleting object can do. */
export interface Reconcile {
  thing: Thing;
  hasCredentials(): Promise<boolean>;
  /** Whether the cloud still shows the thing, which it does until a deletion has ended. */
  exists(): boolean;
  /** Asks the cloud to delete the thing, and says whether the cloud agreed. With `wait`, it answers at the end. */
  deleteThing(options: { wait: boolean }): Promise<boolean>;
  setConditions(...conditions: object[]): Promise<unknown>;
  /** Creates a Warning Event about the object. A Terminating namespace refuses that. */
  warn(reason: string): Promise<unknown>;
  /** The number of earlier reconciles of this deletion. */
  attempt: number;
}

export interface PlayedKind {
  title: string;
  apiVersion: string;
  kind: string;
  categories?: string[];
  finalizer: string;
  workload: { namespace: string; name: string };
  fields(thing: Thing): { annotations?: object; spec: object };
  readyStatus(thing: Thing): object;
  /** Says whether the finalizer may now be removed. Otherwise the object is reconciled again. */
  cleanUp(reconcile: Reconcile): Promise<boolean>;
}

const synced = (ok: boolean) => condition('Synced', ok, ok ? 'ReconcileSuccess' : 'ReconcileError');
const [AVAILABLE, DELETING] = [condition('Ready', true, 'Available'), condition('Ready', false, 'Deleting')];

const crossplane: PlayedKind = {
  title: 'like Crossplane',
  apiVersion: 's3.aws.m.upbound.io/v1beta1',
  kind: 'Bucket',
  categories: ['crossplane', 'managed'],
  finalizer: 'finalizer.managedresource.crossplane.io',
  workload: { namespace: 'crossplane-system', name: 'provider-aws-s3-6d1f' },
  fields: ({ name, retained, ownCredentials }) => ({
    annotations: { 'crossplane.io/external-name': name },
    spec: {
      managementPolicies: retained ? ['Observe', 'Create', 'Update'] : ['*'],
      providerConfigRef: { kind: ownCredentials ? 'ProviderConfig' : 'ClusterProviderConfig', name: 'default' },
    },
  }),
  readyStatus: () => ({ conditions: [AVAILABLE, synced(true)] }),
  async cleanUp({ thing, hasCredentials, exists, deleteThing, setConditions, attempt }) {
    if (!(await hasCredentials())) await setConditions(synced(false));
    else if (!exists()) return true;
    else {
      const accepted = await deleteThing({ wait: false });
      // A provider that calls its cloud in the background reports success first, and a refusal only at its next try.
      await setConditions(DELETING, synced(accepted || (attempt === 0 && !thing.ownCredentials)));
    }
    return false;
  },
};

const ackCondition = (type: string, status: string) => ({ type, status, lastTransitionTime: new Date().toISOString() });

const ack: PlayedKind = {
  title: 'like ACK',
  apiVersion: 'dynamodb.services.k8s.aws/v1alpha1',
  kind: 'Table',
  finalizer: 'finalizers.dynamodb.services.k8s.aws/Table',
  workload: { namespace: 'ack-system', name: 'ack-dynamodb-controller' },
  fields: ({ name, retained }) => ({
    annotations: retained ? { 'services.k8s.aws/deletion-policy': 'retain' } : {},
    spec: { tableName: name },
  }),
  readyStatus: ({ name }) => ({
    ackResourceMetadata: { arn: `arn:aws:dynamodb:eu-west-1:000000000000:table/${name}` },
    conditions: [ackCondition('ACK.ResourceSynced', 'True')],
  }),
  // It writes only a failure, and does not take that back before it removes its finalizer.
  async cleanUp({ deleteThing, setConditions }) {
    if (await deleteThing({ wait: true })) return true;
    await setConditions(ackCondition('ACK.Recoverable', 'True'));
    return false;
  },
};

export const BROKER = object('rabbitmq.com/v1beta1', 'RabbitmqCluster', { namespace: 'rabbitmq-system', name: 'main' });

const quiet: PlayedKind = {
  title: 'quiet',
  apiVersion: 'rabbitmq.com/v1beta1',
  kind: 'Queue',
  finalizer: 'deletion.finalizers.queues.rabbitmq.com',
  workload: { namespace: 'rabbitmq-system', name: 'messaging-topology-operator' },
  fields: ({ name, retained }) => ({
    spec: { name, deletionPolicy: retained ? 'retain' : 'delete', rabbitmqClusterReference: BROKER.metadata },
  }),
  readyStatus: () => ({ conditions: [condition('Ready', true, 'SuccessfulCreateOrUpdate')] }),
  async cleanUp({ deleteThing, warn, attempt }) {
    if (await deleteThing({ wait: true })) return true;
    if (attempt === 0) await warn('FailedDelete');
    return false;
  },
};

export const PLAYED_KINDS = [crossplane, ack, quiet];

export const playedCrds = (): Manifest[] =>
  [...PLAYED_KINDS, { ...BROKER, categories: undefined }].map(({ apiVersion, kind, categories }) => {
    const definition = crd(apiVersion, kind);
    Object.assign((definition.spec as { names: object }).names, { categories });
    return definition;
  });
