import { clusterSecret, namespace, type ClusterSecretOptions } from '@tenure/sandbox';
import type { Installation } from './installation';
import type { Sandbox } from './sandbox';
import { eventually, uniqueName } from './waiting';

export const SUSPENDED = 'tenure.dev/suspended-namespaces';

/** Stages and reads the cluster Secrets of one Argo CD namespace. */
export function clusterSecretsIn(sandbox: Sandbox, home: string) {
  const listOf = async (secret) => Buffer.from((await sandbox.read(secret)).data.namespaces, 'base64').toString();
  const secrets = {
    home,
    listOf,
    async add(namespaces: string[] | string, { prune, ...options }: ClusterSecretOptions & { prune?: string } = {}) {
      const annotations = { ...(prune && { 'tenure.dev/prune': prune }), ...options.annotations };
      return (
        await sandbox.apply(clusterSecret(home, uniqueName('cluster'), { ...options, namespaces, annotations }))
      )[0];
    },
    lists: (secret, ...names: string[]) => eventually(async () => expect(await listOf(secret)).toBe(names.join(','))),
    setList: (secret, ...names: string[]) => sandbox.patch(secret, { stringData: { namespaces: names.join(',') } }),
    annotationOf: async (secret, key: string) => (await sandbox.read(secret)).metadata.annotations?.[key],
    editsOf: (secret) => sandbox.writes({ resource: 'secrets', name: secret.metadata.name, code: 200 }),
    /** Once a later Secret is pruned, the earlier events have been handled. */
    async sentinel() {
      await secrets.lists(await secrets.add(['default', uniqueName('gone')], { prune: 'missing' }), 'default');
    },
  };
  return secrets;
}

/** What `tenure doctor` says of the Secrets in one Argo CD namespace. */
export async function doctorOn(sandbox: Sandbox, home: string, ...args: string[]) {
  const { stdout } = await sandbox.cli(['doctor', '-o', 'json', ...args], { env: { TENURE_ARGOCD_NAMESPACES: home } });
  const { findings, unchecked } = JSON.parse(stdout);
  return {
    findings: findings.filter(({ object }) => object.kind === 'Secret' && object.namespace === home),
    unchecked: unchecked.filter(({ what }) => what.includes(`Secret ${home}/`)).map(({ why }) => why),
  };
}

/** Makes a namespace, and gives its name. */
export async function newNamespace(sandbox: Pick<Sandbox, 'apply'>, extras = {}) {
  return (await sandbox.apply(namespace(uniqueName('ns'), extras)))[0].metadata.name;
}

/** Waits for a finding on an object. */
export const findingOn = (tenure: Installation, object, reason: string) =>
  eventually(async () => {
    const findings = await tenure.findings({ name: object.metadata.name });
    expect(findings.map((each) => each.reason)).toContain(reason);
    return findings.find((each) => each.reason === reason);
  });

/** Waits until exactly these reasons are open on an object. */
export const reasonsOn = (tenure: Installation, object, ...reasons: string[]) =>
  eventually(async () => {
    const findings = await tenure.findings({ name: object.metadata.name });
    expect(findings.map(({ reason }) => reason).sort()).toEqual(reasons.sort());
  });

/** Waits until something about an object is unchecked for this cause. */
export const uncheckedOn = (tenure: Installation, object, why: RegExp) =>
  eventually(async () => {
    const entries = (await tenure.status()).unchecked.filter(({ what }) => what.includes(object.metadata.name));
    expect(entries.map((entry) => entry.why)).toContainEqual(expect.stringMatching(why));
    return entries.find((entry) => why.test(entry.why));
  });
