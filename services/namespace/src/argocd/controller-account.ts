import { known, lookUp } from '@tenure/errors';
import type { ClusterSecret } from '@tenure/events';
import { resource, type KubeObject, type KubeReader, type OptionalRights } from '@tenure/kube';
import { someOf } from '@tenure/text';

const ACCOUNTS = resource('v1', 'ServiceAccount', 'serviceaccounts', 'namespaced');
const COMPONENT = 'argocd-application-controller';

/** argocd-operator shortens a long name and ends it with a hash, but it keeps the label. */
const isController = ({ metadata: { name, labels } }: KubeObject): boolean =>
  name.endsWith(COMPONENT) || labels?.['app.kubernetes.io/name'] === COMPONENT;

/**
 * The ServiceAccount of the application controller that reads this Secret, or why none was found. It is the account of
 * the argocd-operator instance that owns the Secret, else the configured one, else the only one that is named or
 * labelled as the controller. Throws if the API server fails, or if the configured account may not be read.
 */
export async function controllerAccount(
  api: KubeReader,
  rights: OptionalRights,
  { namespace = '', owner }: ClusterSecret,
  configured: string,
): Promise<{ name: string } | { missing: string }> {
  const exists = async (name: string): Promise<boolean> =>
    known(await lookUp(api.get(ACCOUNTS, { namespace, name }))) !== undefined;
  const may = async (verb: string, name?: string): Promise<boolean> => {
    const right = await lookUp(rights.require(api, verb, ACCOUNTS, { namespace, name }));
    if (right.state === 'unknown' && right.error.errorClass !== 'Denied') throw right.error;
    return right.state === 'found';
  };

  const ofInstance = owner?.tool === 'argocd-operator' && `${owner.name ?? ''}-${COMPONENT}`;
  if (ofInstance && (await may('get', ofInstance)) && (await exists(ofInstance))) return { name: ofInstance };
  await rights.require(api, 'get', ACCOUNTS, { namespace, name: configured });
  if (await exists(configured)) return { name: configured };

  const missing = (why: string): { missing: string } => ({
    missing: `Argo CD's access is not reviewed, because ${namespace} has no ServiceAccount ${configured}, and ${why}. Set argocd.serviceAccount to the application controller's account`,
  });
  if (!(await may('list'))) return missing(`Tenure lacks the right to list serviceaccounts in ${namespace}`);
  const accounts = await api.list(ACCOUNTS, { namespace, metadataOnly: true });
  const [name, ...others] = accounts.filter(isController).map(({ metadata }) => metadata.name);
  if (name === undefined) return missing("no other is named or labelled as Argo CD's controller");
  return others.length === 0 ? { name } : missing(`several others could be it (${someOf([name, ...others])})`);
}
