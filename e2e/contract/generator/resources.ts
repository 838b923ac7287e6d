// Held objects that stand for something outside the cluster.
import { finalizes } from '../controllers/lifecycle';
import { K, nameOf } from '../kinds';
import { OPERATORS } from './installed';
import { mark, type Plot } from './plot';

export function bucket(plot: Plot) {
  plot.install(OPERATORS.ack);
  const name = plot.unique('media');
  const held = plot.held(K.Bucket, name, 'finalizers.s3.services.k8s.aws/Bucket', { spec: { name } });
  const fate = plot.random.percent(25) ? 'retained' : 'goes';
  if (fate === 'retained') mark(held, 'annotations', { 'services.k8s.aws/deletion-policy': 'retain' });
  const thing = plot.thing({ name: `bucket ${name}`, standsFor: [held], fate, decidedBy: [held] });
  plot.controllers.push(finalizes(held, { thing }));
  plot.features.push(`${nameOf(held)} (${fate})`);
  plot.loose.push([held]);
}

const WAYS_TO_NAME: Record<string, (name: string) => object> = {
  secretRef: (name) => ({ spec: { secretRef: { name } } }),
  secretName: (name) => ({ spec: { auth: { secretName: name } } }),
  secretKeyRef: (name) => ({ spec: { password: { valueFrom: { secretKeyRef: { name, key: 'key' } } } } }),
  'a list': (name) => ({ spec: { targets: [{ credentialsSecretRef: { name } }] } }),
  'its status': (name) => ({ spec: {}, status: { storage: { s3: { credentialsSecret: name } } } }),
  nothing: () => ({ spec: {} }),
};

/** A finalizer that no catalogue knows, whose clean-up needs a Secret beside it. */
export function archive(plot: Plot) {
  const { random } = plot;
  plot.install(OPERATORS.backup);
  const secret = plot.secret('s3-keys');
  const way = random.pick(Object.keys(WAYS_TO_NAME));
  const fields = WAYS_TO_NAME[way](secret.metadata.name);
  const held = plot.held(K.Archive, plot.unique('nightly'), 'backup.example.com/delete-backup', fields);
  const [fate, givesUp] = [random.percent(15) ? 'retained' : 'goes', random.percent(30)] as const;
  const thing = plot.thing({ name: `backup of ${nameOf(held)}`, standsFor: [held], fate, decidedBy: [] });
  plot.needs.push({ held, needed: secret, evidence: way === 'nothing' ? [] : [held] });
  plot.controllers.push(finalizes(held, { thing, needs: [secret], givesUp }));
  plot.features.push(
    `${nameOf(held)} (${fate}), which ${givesUp ? 'leaks' : 'hangs'} without a Secret named by ${way}`,
  );
  plot.loose.push([held, secret]);
}

/** External Secrets deletes what it pushed through a SecretStore, which logs in with a Secret. */
export function pushSecret(plot: Plot) {
  plot.install(OPERATORS.secrets);
  const token = plot.secret('vault-token');
  const auth = { tokenSecretRef: { name: token.metadata.name, key: 'key' } };
  const store = plot.add(K.SecretStore, plot.unique('vault'), { spec: { provider: { vault: { auth } } } });
  const name = plot.unique('push');
  const held = plot.held(K.PushSecret, name, 'pushsecret.externalsecrets.io/finalizer', {
    spec: {
      deletionPolicy: 'Delete',
      secretStoreRefs: [{ name: store.metadata.name, kind: 'SecretStore' }],
      data: [{ match: { remoteRef: { remoteKey: name } } }],
    },
  });
  const thing = plot.thing({ name: `remote key ${name}`, standsFor: [held], fate: 'goes', decidedBy: [held] });
  plot.needs.push({ held, needed: store, evidence: [held] }, { held, needed: token, evidence: [held, store] });
  plot.controllers.push(finalizes(held, { thing, needs: [store, token] }));
  plot.features.push(`${nameOf(held)}, which needs a SecretStore and its Secret`);
  plot.loose.push([held, store, token]);
}

/** A twin in another namespace stands for the same Temporal namespace. */
export function temporalNamespace(plot: Plot) {
  plot.install(OPERATORS.temporal);
  const name = plot.unique('orders');
  const spec = { clusterRef: { name: 'shared', namespace: 'temporal-system' }, allowDeletion: true };
  const make = (namespace: string) =>
    plot.held(
      K.TemporalNamespace,
      name,
      'deletion.finalizers.temporal.io',
      { spec: { ...spec, retentionPeriod: '24h' } },
      namespace,
    );
  const held = make(plot.name);
  const twin = plot.random.percent(15) ? make(plot.elsewhere) : undefined;
  if (twin) plot.breakage(`${nameOf(twin)} stands for the same Temporal namespace`);
  const thing = plot.thing({
    name: `Temporal namespace ${name}`,
    standsFor: [held],
    fate: twin ? 'others' : 'goes',
    decidedBy: twin ? [held, twin] : [held],
  });
  plot.controllers.push(finalizes(held, { thing }));
  plot.features.push(`${nameOf(held)}${twin ? ', with a twin elsewhere' : ''}`);
  plot.loose.push([held]);
}
