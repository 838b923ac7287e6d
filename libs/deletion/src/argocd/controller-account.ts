import { known, lookUp, TenureError } from '@tenure/errors';
import type { ClusterSecret } from '@tenure/events';
import { resource, type KubeObject, type KubeReader, type OptionalRights } from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { Reviewer } from './access';

const REVIEWS = { apiVersion: 'authorization.k8s.io/v1', plural: 'subjectaccessreviews' };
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
async function controllerAccount(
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
  if (name === undefined) return missing("no other account is named or labelled as Argo CD's controller");
  return others.length === 0
    ? { name }
    : missing(`several other accounts could be the controller's (${someOf([name, ...others])})`);
}

/** Finds out as whom Argo CD reaches this cluster through a Secret. */
export async function findReviewer(
  api: KubeReader,
  rights: OptionalRights,
  secret: ClusterSecret,
  configuredAccount: string,
): Promise<Reviewer> {
  const { ownLogin, namespace = '' } = secret;
  let account = ownLogin?.account;
  if (account === undefined) {
    const controller = await controllerAccount(api, rights, secret, configuredAccount);
    const opaque = "the Secret's own credential names no ServiceAccount, so Tenure cannot tell whose access to review";
    if ('missing' in controller) return ownLogin ? { missing: opaque } : controller;
    if (ownLogin) throw new TenureError('Denied', 'OwnCredential', opaque);
    account = `${namespace}:${controller.name}`;
  }
  await rights.require(api, 'create', REVIEWS);
  const subject = {
    user: `system:serviceaccount:${account}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${account.replace(/:.*/, '')}`],
  };
  return { review: (attributes) => api.accessReview(attributes, subject) };
}
