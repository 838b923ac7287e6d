import { doctorWithPeak, stageLargeAnnotations, stageLargeBindings } from '../../support/large-objects';
import { eventually } from '../../support/waiting';
import { limitRow, type Scenario } from '../report/rows';
import { Rig } from '../rig';
import { peakMiB } from '../usage';

const LIMIT_MIB = 250;

export const largeObjects: Scenario = async (scaled) => {
  const rig = await Rig.start({ controllers: true });
  await stageLargeBindings(rig.client, 'bindings', scaled(1000));
  const stuck = await stageLargeAnnotations(rig.client, 'annotations', scaled(500));

  const tenure = await rig.startTenure({
    services: ['watcher', 'namespace'],
    config: { stuckAfter: '1s' },
    wait: false,
  });
  await tenure.ready(300_000);
  await eventually(() => tenure.logs().filter(({ reason }) => reason === 'NamespaceStuck').length >= stuck.length);
  const rows = tenure.processes.map((child) =>
    limitRow(`Peak memory of \`${child.services.join()}\`, MiB`, peakMiB(child), LIMIT_MIB),
  );
  await tenure.stop();

  const doctor = await doctorWithPeak(rig.cluster.kubeconfig);
  if (doctor.report.unchecked.length > 0) throw new Error(`doctor left out ${JSON.stringify(doctor.report.unchecked)}`);
  return { rows: [...rows, limitRow('Peak memory of `doctor`, MiB', doctor.peakMiB, LIMIT_MIB)] };
};
