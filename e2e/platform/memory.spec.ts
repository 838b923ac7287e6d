// A small form of the benchmark's scenario with large objects.
import { peakMiB } from '../bench/usage';
import { eventually, useSandbox } from '../support';
import { doctorWithPeak, stageLargeAnnotations, stageLargeBindings } from '../support/large-objects';

const sandbox = useSandbox();

it('stays within 250 MiB, whatever the size of the objects that it lists', async () => {
  await stageLargeBindings(sandbox.client, 'bindings', 40);
  const stuck = await stageLargeAnnotations(sandbox.client, 'annotations', 200);
  const tenure = await sandbox.startTenure({
    services: ['watcher', 'namespace'],
    nodeArgs: [],
    config: { stuckAfter: '1s' },
  });
  await eventually(async () => expect(await tenure.findings({ reason: 'NamespaceStuck' })).toHaveLength(stuck.length));
  expect(await tenure.findings({ reason: 'WatchScopeUnavailable' })).toEqual([]);
  const doctor = await doctorWithPeak(sandbox.kubeconfig);
  expect(doctor.report.unchecked).toEqual([]);
  expect(doctor.report.findings.filter(({ reason }) => reason === 'ObjectMalformed')).toHaveLength(20);
  expect(Math.max(...tenure.processes.map(peakMiB), doctor.peakMiB)).toBeLessThan(250);
});
