/** Every command, in the order that the help lists them. A command's module is loaded only when it is needed. */
import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings';
import { VERSION } from '../system/installation.js';
import { completeSuggestionsFor } from './output/suggestion.js';

const GROUPS: Record<string, Record<string, () => Promise<CommandUnknownOpts>>> = {
  'Set up:': {
    init: async () => (await import('./commands/set-up.js')).init,
    doctor: async () => (await import('./commands/set-up.js')).doctor,
    plan: async () => (await import('./commands/plan.js')).plan,
    prepare: async () => (await import('./commands/set-up.js')).prepare,
    data: async () => (await import('./commands/data.js')).data,
    grade: async () => (await import('./commands/set-up.js')).grade,
    screen: async () => (await import('./commands/measure.js')).screen,
    testbed: async () => (await import('./commands/testbed.js')).testbed,
  },
  'Train:': {
    run: async () => (await import('./commands/train.js')).run,
    resume: async () => (await import('./commands/train.js')).resume,
    fork: async () => (await import('./commands/train.js')).fork,
    rebuild: async () => (await import('./commands/train.js')).rebuild,
    sweep: async () => (await import('./commands/train.js')).sweep,
    watch: async () => (await import('./commands/train.js')).watch,
    pause: async () => (await import('./commands/stop.js')).pause,
    cancel: async () => (await import('./commands/stop.js')).cancel,
    rm: async () => (await import('./commands/stop.js')).rm,
  },
  'Understand:': {
    ls: async () => (await import('./commands/ls.js')).ls,
    show: async () => (await import('./commands/read.js')).show,
    analyze: async () => (await import('./commands/read.js')).analyze,
    ui: async () => (await import('./commands/ui.js')).ui,
    query: async () => (await import('./commands/query.js')).query,
    replay: async () => (await import('./commands/measure.js')).replay,
    compare: async () => (await import('./commands/compare.js')).compare,
    eval: async () => (await import('./commands/evaluate.js')).evaluate,
    sample: async () => (await import('./commands/measure.js')).sample,
  },
  'Take elsewhere:': {
    predict: async () => (await import('./commands/predict.js')).predict,
    export: async () => (await import('./commands/export.js')).exportCommand,
    pack: async () => (await import('./commands/carry.js')).pack,
    unpack: async () => (await import('./commands/carry.js')).unpack,
    track: async () => (await import('./commands/carry.js')).track,
  },
  'Share machines:': {
    serve: async () => (await import('./commands/train.js')).serve,
    worker: async () => (await import('./commands/worker.js')).worker,
    slurm: async () => (await import('./commands/slurm.js')).slurm,
  },
};

const NAMES = Object.values(GROUPS).flatMap(Object.keys);

/** The program has only the command that `args` names. If they name none, it has all, as the help needs. */
export async function createProgram(args: string[] = []): Promise<Command> {
  const program = new Command('cohort')
    .description('Train several language models together, with the models grading each other.')
    .version(VERSION)
    .option('--home <folder>', 'the workspace (default: COHORT_HOME, else ./.cohort)')
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();
  // This also answers `--version`.
  const [asked] = program.parseOptions(args).operands;
  const wanted = NAMES.includes(asked) ? [asked] : NAMES;
  for (const [group, commands] of Object.entries(GROUPS)) {
    for (const [name, load] of Object.entries(commands)) {
      if (wanted.includes(name))
        program.addCommand((await load()).helpGroup(group).copyInheritedSettings(program));
    }
  }
  const { rootOf } = await import('./options.js');
  return program.hook('preAction', () => completeSuggestionsFor(rootOf(program), NAMES));
}
