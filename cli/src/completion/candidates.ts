import type { Command, Option } from 'commander';

const SERVICES = ['watcher', 'namespace', 'finalizer', 'tenant-status', 'pv-label'];
const LIST_TIMEOUT_MS = 2000;

/** A shell inserts a candidate unquoted, so only words with no special characters are offered. */
const isPlain = (word: string): boolean => /^[\w@%+=:,./-]+$/.test(word);

async function fromCluster(what: 'context' | 'namespace', given: Map<string, string>): Promise<string[]> {
  const { contextNames, KubeClient, loadKubeconfig, resource } = await import('@tenure/kube');
  const kubeconfig = given.get('kubeconfig');
  if (what === 'context') return contextNames(kubeconfig);
  const client = new KubeClient(() => loadKubeconfig({ kubeconfig, context: given.get('context') }));
  const options = { metadataOnly: true, signal: AbortSignal.timeout(LIST_TIMEOUT_MS) };
  const namespaces = await client.list(resource('v1', 'Namespace', 'namespaces', 'cluster'), options);
  return namespaces.map(({ metadata }) => metadata.name);
}

async function valuesOf(name: string, choices: string[] | undefined, given: Map<string, string>): Promise<string[]> {
  // An argument that takes a namespace or something else is named `namespace|…`.
  const [what] = name.split('|');
  if (what === 'context' || what === 'namespace') return fromCluster(what, given).catch(() => []);
  return choices ?? (name === 'service' ? SERVICES : []);
}

async function everything(program: Command, words: string[], typing: string): Promise<string[]> {
  const help = program.createHelp();
  const command = program.commands.find((each) => each.name() === words[0]);
  const options = help.visibleOptions(command ?? program);
  const given = new Map<string, string>();
  let awaited: Option | undefined;
  let position = 0;
  // bash makes three words of `--flag=value`, and other shells one.
  for (const word of words
    .slice(1)
    .flatMap((each) => (each === '=' ? [] : (/^(--.+?)=(.*)/.exec(each)?.slice(1) ?? each)))) {
    if (awaited) given.set(awaited.name(), word);
    else if (!word.startsWith('-')) position++;
    awaited = options.find(({ short, long, required }) => !awaited && required && [short, long].includes(word));
  }
  if (awaited) return valuesOf(awaited.name(), awaited.argChoices, given);
  if (typing.startsWith('-')) return options.flatMap(({ long }) => long ?? []);
  if (!command) return help.visibleCommands(program).map((each) => each.name());
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[position] ?? (last?.variadic ? last : undefined);
  return argument ? valuesOf(argument.name(), argument.argChoices, given) : options.flatMap(({ long }) => long ?? []);
}

/** The completions for the last of `words`, taken from the commands' definitions. */
export async function candidates(program: Command, words: string[]): Promise<string[]> {
  const typing = words.at(-1) ?? '';
  const all = await everything(program, words.slice(0, -1), typing);
  return all.filter((each) => each.startsWith(typing === '=' ? '' : typing) && isPlain(each));
}
