import type { Context } from '@tenure/controller';
import type { ImpactSources } from '@tenure/deletion';
import { Applications, type Application, type ClusterSecret } from '@tenure/events';
import type { OptionalRights } from '@tenure/kube';

export const deploysThrough = (app: Application, { server, clusterName }: ClusterSecret): boolean =>
  app.server === undefined ? app.clusterName === clusterName : app.server === server;

/** Argo CD quotes the API server's refusal, which names the namespace in this way. */
export const failsOn = ({ errors }: Application, names: string[]): boolean =>
  errors.some((error) => names.some((name) => error.includes(`namespace "${name}"`)));

/** The Applications in a Secret's namespace. Throws if they cannot be listed. */
export async function listApplications(
  { api }: Context,
  rights: OptionalRights,
  { namespace }: ClusterSecret,
): Promise<Application[]> {
  if (!(await api.serves(Applications))) return [];
  await rights.require(api, 'list', Applications, { namespace });
  const raws = await api.list(Applications, { namespace, pageSize: Applications.pageSize });
  return raws.map((raw) => Applications.project(raw));
}

/**
 * The names of the Applications whose conditions show that Argo CD fails on one of these namespaces. The right to list
 * them is optional, so a failed read gives none, and the finding then says only what the next sync will do.
 */
export async function failingApplications(
  secret: ClusterSecret,
  names: string[],
  { context, rights, maxAgeMs }: ImpactSources,
): Promise<string[]> {
  if (names.length === 0) return [];
  const applications = await context.lists
    .once(`applications ${secret.namespace ?? ''}`, maxAgeMs, () => listApplications(context, rights, secret))
    .catch(() => []);
  return applications.filter((app) => deploysThrough(app, secret) && failsOn(app, names)).map(({ name }) => name);
}
