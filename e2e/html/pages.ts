// Pages for the renderer, as the commands would build them.
import type { Entry, Page, PlanView } from '@tenure/cli/html';
import { fact, next } from '@tenure/findings';

export const FORCE = `kubectl patch buckets.s3.services.k8s.aws uploads -n media --type=json -p '[{"op":"remove","path":"/metadata/finalizers/0"}]'`;

export const entry = (own: Partial<Entry> = {}): Entry => ({
  severity: 'error',
  reason: 'FinalizerPending',
  title: 'Bucket media/uploads will not finish deleting',
  object: { kind: 'Bucket', namespace: 'media', name: 'uploads' },
  tenants: ['acme'],
  age: '14m',
  chain: [
    { name: 'Namespace media', state: 'Terminating' },
    { name: 'Bucket media/uploads', state: 'held by finalizers.s3.services.k8s.aws/Bucket' },
    { name: 'Deployment ack-system/ack-s3-controller', state: 'Running' },
  ],
  evidence: [fact('why', 'BucketNotEmpty: the bucket still has objects in it.')],
  steps: [
    next.reads("Read the controller's log.", 'kubectl logs -n ack-system deployment/ack-s3-controller'),
    next.repairs('Empty the bucket. The controller will then finish.'),
    next.leaves('Only if the controller is gone for good, remove the finalizer. The bucket stays in AWS.', FORCE),
  ],
  alike: 0,
  ...own,
});

export const page = (own: Partial<Page> = {}): Page => ({
  command: 'tenure doctor',
  cluster: 'https://prod.example:6443',
  generatedAt: '2026-03-04T05:06:07.890Z',
  verdict: 'No findings.',
  plans: [],
  entries: [],
  unchecked: [],
  closing: [],
  ...own,
});

export const doctor = page({
  verdict: '4 open findings: 2 errors, 1 warning, 1 info.',
  entries: [
    entry(),
    entry({
      reason: 'APIServiceUnavailable',
      title: 'APIService v1beta1.metrics.k8s.io is down, and holds 12 namespaces',
      object: { kind: 'APIService', name: 'v1beta1.metrics.k8s.io' },
      tenants: ['acme', 'globex'],
      chain: [
        { name: 'Namespace pr-101', state: 'Terminating' },
        { name: 'APIService v1beta1.metrics.k8s.io', state: '' },
      ],
      evidence: [fact('why', 'Its Service has no endpoints.'), fact('holds', '12 namespaces: pr-101 and 11 more')],
      steps: [next.destroys('Only if nothing uses it, delete it.', 'kubectl delete apiservice v1beta1.metrics.k8s.io')],
    }),
    entry({
      severity: 'warning',
      reason: 'BindingDangling',
      title: 'ClusterRoleBinding pr-7-admin grants rights to a namespace that is gone',
      object: { kind: 'ClusterRoleBinding', name: 'pr-7-admin' },
      ...{ tenants: [], age: undefined, chain: [], alike: 5 },
      evidence: [fact('effect', 'Whoever creates the namespace again gets these rights.')],
      steps: [next.reads('Read the binding.', 'kubectl get clusterrolebinding pr-7-admin -o yaml')],
    }),
    entry({
      severity: 'info',
      reason: 'VolumeReleased',
      title: 'PersistentVolume pv-9 is released',
      object: { kind: 'PersistentVolume', name: 'pv-9' },
      ...{ tenants: ['globex'], chain: [], evidence: [], steps: [] },
    }),
  ],
  unchecked: [{ what: 'secrets in argocd', why: 'forbidden' }],
  closing: [next.repairs('Repair what can be repaired safely.', 'tenure doctor --fix')],
});

export const plan = (own: Partial<PlanView> = {}): PlanView => ({
  namespace: 'pr-1',
  notChecked: ['Could not read secrets in pr-1.'],
  stages: [
    Array.from({ length: 11 }, (_, at) => ({ object: `TemporalSchedule s${at}`, text: '(held by a finalizer)' })),
    [{ object: 'TemporalNamespace orders', text: '(held by deletion.finalizers.temporal.io)' }],
    [{ object: 'Namespace pr-1', text: '(with everything else in it)' }],
  ],
  onStall: ['Deployment worker'],
  destroys: [{ object: 'Bucket pr-1/media', text: 'Deletes the cloud resource pr-1-media.' }],
  leaves: [{ object: 'PersistentVolume pv-1', text: 'The volume is retained, with its data and its cost.' }],
  breaks: [],
  warnings: [{ object: 'Widget pr-1/w', text: 'No controller was found for its finalizer.' }],
  advice: [next.destroys('To delete the volume too, change its policy first.', 'kubectl get pv pv-1')],
  ...own,
});

export const teardown = page({
  command: 'tenure teardown',
  verdict: 'One of 2 namespaces was not deleted.',
  plans: [
    plan(),
    plan({
      ...{ namespace: 'pr-2', notChecked: [], stages: [], destroys: [], leaves: [], warnings: [], advice: [] },
      result: {
        failed: true,
        text: 'Namespace pr-2 was not deleted.',
        evidence: [fact('why', 'The namespace is protected.')],
        steps: [next.reads('Read its annotations.', 'kubectl get namespace pr-2 -o yaml')],
      },
    }),
  ],
});

export const status = page({
  command: 'tenure status',
  services: {
    head: ['SERVICE', 'STATE', 'REPLICAS', 'VERSION', 'LAST SEEN'],
    rows: ['watcher', 'tenant-status'].map((name) => [name, 'ready', '2', '0.1.0', '3s ago']),
  },
});

export const large = page({
  verdict: '1000 open findings.',
  entries: Array.from({ length: 1000 }, (_, at) =>
    entry({
      severity: at < 100 ? 'error' : 'warning',
      title: `Bucket pr-${at}/uploads will not finish deleting`,
      tenants: [`team-${at % 200}`],
    }),
  ),
});

/** A page with `text` in every place that holds free text. */
export function filledWith(text: string): Page {
  const [line, facts, steps] = [{ object: text, text }, [fact(text, text)], [next.destroys(text, text)]];
  const lists = { destroys: [line], leaves: [line], breaks: [line], warnings: [line], stages: [[line]] };
  const proposed = { namespace: text, notChecked: [text], onStall: [text], advice: steps, ...lists };
  const link = { name: text, state: text };
  const own = { reason: text, title: text, age: text, tenants: [text], chain: [link, link], evidence: facts, steps };
  return {
    ...{ command: text, cluster: text, generatedAt: text, verdict: text, closing: steps },
    services: { head: [text], rows: [[text]] },
    plans: [proposed, { ...proposed, result: { failed: true, text, evidence: facts, steps } }],
    entries: [entry(own), entry({ chain: [], object: { kind: text, name: text } })],
    unchecked: [{ what: text, why: text }],
  };
}
