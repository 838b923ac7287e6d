// `node controllers.mjs NAME`: what Tenure is compared with.
import { call, list, listAndWatch } from './api.mjs';

const [NAMESPACES, VOLUMES] = ['/api/v1/namespaces', '/api/v1/persistentvolumes'];
const TENANTS = '/apis/capsule.clastix.io/v1beta2/tenants';
const LABEL = 'capsule.clastix.io/tenant';
/** Tenure's default `limits.concurrency`. There is no limit on the rate. */
const AT_ONCE = 16;

function labelVolumes(label) {
  const waiting = [];
  let [next, running] = [0, 0];
  async function work() {
    for (running++; next < waiting.length;) await label(waiting[next++]);
    running--;
  }
  return listAndWatch(VOLUMES, (type, volume) => {
    if ((type !== 'ADDED' && type !== 'LISTED') || volume.metadata.labels?.[LABEL]) return;
    waiting.push(volume);
    if (running < AT_ONCE) void work();
  });
}

const BASELINES = {
  /** One unguarded patch. The benchmark names each namespace `TENANT-NUMBER`, so nothing need be read. */
  floor: () =>
    labelVolumes(({ metadata, spec }) =>
      call('PATCH', `${VOLUMES}/${metadata.name}`, {
        metadata: { labels: { [LABEL]: spec.claimRef.namespace.replace(/-\d+$/, '') } },
      }),
    ),

  /** One unguarded patch of the Tenant's status for each namespace that comes or goes. It makes no quota. */
  'status-floor': () => {
    const members = new Set();
    return listAndWatch(NAMESPACES, (type, { metadata: { name, labels } }) => {
      if (!labels[LABEL] || type === 'MODIFIED') return;
      members[type === 'DELETED' ? 'delete' : 'add'](name);
      if (type === 'LISTED') return;
      const namespaces = [...members];
      const conditions = JSON.parse(process.env.ENTRY_CONDITIONS);
      const status = { size: members.size, namespaces, spaces: namespaces.map((name) => ({ name, conditions })) };
      void call('PATCH', `${TENANTS}/${labels[LABEL]}/status`, { status });
    });
  },

  /** Lists three kinds, one after the other, and keeps nothing. */
  async list() {
    for (const path of [NAMESPACES, TENANTS, VOLUMES]) await list(path, () => undefined);
    process.exit();
  },
};

await BASELINES[process.argv[2]]();
