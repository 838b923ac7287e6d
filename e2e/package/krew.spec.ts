// Neither Debian nor conda-forge has krew, so these tests run only if TENURE_TEST_KREW is the path of one.
import { readdirSync, readFileSync } from 'node:fs';
import { run } from '../support';
import { ARCHIVE, RELEASE, useMachine, VERSION } from './release';

const KREW = process.env.TENURE_TEST_KREW;

(KREW ? describe : describe.skip)('krew', () => {
  const machine = useMachine();
  const { home } = machine;
  const env = { ...machine.env, PATH: `${home.path('.krew/bin')}:${machine.env.PATH}`, KREW_NO_UPGRADE_CHECK: '1' };
  const install = (manifest: string) =>
    run(KREW!, ['install', `--manifest=${manifest}`, `--archive=${ARCHIVE}`], { env });

  it('refuses an archive whose checksum is not the one in the manifest', async () => {
    const manifest = readFileSync(`${RELEASE}/tenure.yaml`, 'utf8').replace(/(?<=sha256: ).*/g, 'a'.repeat(64));
    expect(await install(home.write('tenure.yaml', manifest))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('checksum does not match'),
    });
  });

  it('installs `kubectl tenure` with its licence and the keys for k9s', async () => {
    const version = () => run('kubectl', ['tenure', '--version'], { env });
    expect(await version()).toMatchObject({ code: 1 });
    expect(await install(`${RELEASE}/tenure.yaml`)).toMatchObject({ code: 0 });
    expect(await version()).toMatchObject({ code: 0, stdout: `${VERSION}\n` });
    expect(readdirSync(home.path(`.krew/store/tenure/v${VERSION}`))).toEqual(
      expect.arrayContaining(['LICENSE', 'k9s-plugin.yaml']),
    );
  });
});
