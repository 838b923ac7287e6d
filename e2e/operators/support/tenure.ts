import { namespace, SERVICES, type ServiceName, type TenureOptions } from '@tenure/sandbox';
import { render } from '../../support/helm';
import type { Sandbox } from '../../support/sandbox';
import { eventually, uniqueName } from '../../support/waiting';

export const HOME = 'tenure-system';
const ACCESS = /^(ServiceAccount|(Cluster)?Role(Binding)?)$/;

interface Options extends Pick<TenureOptions, 'mode' | 'env'> {
  services?: readonly ServiceName[];
  config?: Record<string, unknown>;
  /** More of the chart's values, such as `rights`. */
  values?: object;
  /** Lets the chart look at the cluster, as `helm install` does, to find the kinds that the ledger follows. */
  online?: boolean;
}

/** Runs each service as a process, with the token and the rights of the account that the chart gives it. */
export async function startFromChart(sandbox: Sandbox, options: Options = {}) {
  const { services = SERVICES, mode = 'enforce', values, env, online } = options;
  // The chart names the watcher's Lease after the prefix, so the chart and the services must have the same one.
  const config = { bus: { prefix: uniqueName('t').replace('-', '') }, ...options.config };
  const flags = online ? ['--dry-run=server', '--kubeconfig', sandbox.kubeconfig] : [];
  const objects = (await render({ mode, config, ...values }, ...flags)).filter(({ kind }) => ACCESS.test(kind));
  await sandbox.apply(namespace(HOME), ...objects);
  const tenure = await sandbox.startTenure({ services: [], mode, env, config: { ...config, namespace: HOME } });
  await Promise.all(
    services.map(async (service) => {
      const kubeconfig = await sandbox.cluster.kubeconfigFor({ namespace: HOME, serviceAccount: `tenure-${service}` });
      // The authorizer's cache lags behind new bindings.
      const client = sandbox.clientFor(kubeconfig);
      await eventually(() =>
        client.request('get', { action: 'try a right', method: 'GET', path: '/api/v1/namespaces/kube-system' }),
      );
      await tenure.add([service], { kubeconfig });
    }),
  );
  return tenure;
}

/** The requests of those accounts that RBAC refused. A right that the chart lacks shows here. */
export const refusedRequests = (sandbox: Sandbox) => [
  ...new Set(
    sandbox
      .requests({ user: new RegExp(`^system:serviceaccount:${HOME}:`), code: [401, 403] })
      // A Terminating namespace answers a new Event with 403, whatever the sender's rights.
      .filter(({ verb, resource, namespace }) => verb !== 'create' || resource !== 'events' || namespace === 'default')
      .map(({ user, verb, uri }) => `${user} ${verb} ${uri}`),
  ),
];
