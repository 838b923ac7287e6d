import { findProgram } from '@tenure/sandbox';
import { cli, run } from '../../support/cli';
import { populate, range } from '../population';
import { ratioRow, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { alternate, elapsed } from '../timing';

export const doctor: Scenario = async (scaled) => {
  const kubectl = await findProgram('kubectl', console.error);
  const rig = await Rig.start({ audit: true });
  await populate(rig, range(scaled(20)));
  // A home of its own lets kubectl keep its discovery cache, as it does for a user.
  const options = { env: { KUBECONFIG: rig.cluster.kubeconfig, HOME: rig.cluster.scratch.dir } };
  const timed = (command: () => ReturnType<typeof run>) => () =>
    elapsed(async () => {
      const { code, stdout, stderr } = await command();
      if (code !== 0) throw new Error(`it ended with ${code}: ${stderr}${stdout.slice(0, 2000)}`);
    });

  const ours = timed(() => cli(['doctor'], options));
  await ours();
  const requests = rig.cluster.auditLog().filter(({ userAgent }) => userAgent?.startsWith('tenure'));
  const kinds = new Set(
    requests
      .filter(({ verb }) => verb === 'list')
      .map(({ objectRef }) => [objectRef?.resource, objectRef?.apiGroup].filter(Boolean).join('.')),
  );
  const theirs = timed(() => run(kubectl, ['get', [...kinds].join(), '--all-namespaces'], options));
  await theirs();

  const samples = await alternate(7, { ours, theirs });
  const { gitVersion } = JSON.parse((await run(kubectl, ['version', '--client', '-o', 'json'], options)).stdout)
    .clientVersion as { gitVersion: string };
  const measure = `Time against \`kubectl get -A\` (${gitVersion}) of the same ${kinds.size} kinds`;
  return {
    rows: [
      ratioRow(measure, samples.ours, samples.theirs, { atMost: 1 }),
      { measure: 'API requests', figure: String(requests.length) },
    ],
  };
};
