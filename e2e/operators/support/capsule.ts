import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { showOnFailure, type Sandbox } from '../../support';
import { ADMINISTRATOR, capsuleVersion, installCapsule, OWNER } from '../../support/capsule';

export { CAPSULE_NAMESPACE, CAPSULE_WEBHOOKS, capsuleVersion } from '../../support/capsule';

/** The API server reads its users only when it starts. */
async function addUsers({ cluster }: Sandbox) {
  const [owner, administrator] = [randomUUID(), randomUUID()];
  appendFileSync(
    cluster.scratch.path('tokens.csv'),
    `${owner},${OWNER},${OWNER},projectcapsule.dev\n${administrator},${ADMINISTRATOR},${ADMINISTRATOR},system:masters\n`,
  );
  await cluster.apiServer.restart();
  return {
    owner: await cluster.kubeconfigFor({ token: owner }),
    administrator: await cluster.kubeconfigFor({ token: administrator }),
  };
}

/** Runs the real Capsule. It restarts the API server, so call it before anything else is started. */
export async function startCapsule(sandbox: Sandbox, args: string[] = []) {
  const { cluster } = sandbox;
  const controllersRan = cluster.controllerManager.running;
  // Started again after the CRDs are in, the garbage collector knows of them at once.
  await cluster.controllerManager.kill();
  const kubeconfigs = await addUsers(sandbox);
  const { newProcess, metrics } = await installCapsule(cluster);
  if (controllersRan) await cluster.controllerManager.start();

  const child = newProcess(args);
  showOnFailure(() => [child]);
  sandbox.defer(() => child.kill());
  await child.start();
  return {
    /** `start` resolves once its webhooks are registered and answer. */
    child,
    version: capsuleVersion(),
    /** The kubeconfig of the user `owner`, who has only the rights that Capsule gives. */
    owner: kubeconfigs.owner,
    /** The kubeconfig of a cluster-admin who is also in the CapsuleConfiguration's `administrators`. */
    administrator: kubeconfigs.administrator,
    metrics,
  };
}

export type Capsule = Awaited<ReturnType<typeof startCapsule>>;
