import { Command, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { makeTestbed } from '../../runtime/testbed/index.js';
import { POLICY_NAMES, TOPICS } from '../../runtime/testbed/plant.js';
import { DIGITS } from '../../runtime/testbed/tasks.js';
import { followRuns } from '../follow.js';
import { jsonOption, rootOf, wholeNumber } from '../options.js';
import { percent, table } from '../output/format.js';
import { reporter } from '../output/reporter.js';
import { suggestion } from '../output/suggestion.js';
import { print, printJson, say } from '../output/terminal.js';

const taskOption = new Option('--task <name>', 'what the models learn')
  .choices(['facts', 'larger', 'routes', 'drafts'] as const)
  .default('facts' as const);

export const testbed = new Command('testbed')
  .summary('pretrain tiny models with planted errors, to try a method where the truth is known')
  .description(
    'Pretrains tiny models with planted errors, so that you can try a method where the truth is known.',
  )
  .argument('<folder>', 'where to write the models, their problems and an experiment')
  .addOption(taskOption)
  .option('--policies <count>', 'how many models', wholeNumber(1, POLICY_NAMES.length), 2)
  .option(
    '--accuracy <shares>',
    'the accuracy on strong topics: one value, or one for each model',
    shares,
    [0.85],
  )
  .option(
    '--weak-accuracy <shares>',
    'the accuracy on weak topics: one value, or one for each model',
    shares,
    [0.35],
  )
  .option(
    '--weak <count>',
    `how many of the ${TOPICS.length} topics a model is weak on`,
    wholeNumber(0, TOPICS.length),
    3,
  )
  .option('--shared <count>', 'how many topics are weak for every model', wholeNumber(0, TOPICS.length), 0)
  .option(
    '--scatter <count>',
    'how many wrong answers a problem of a weak topic gets',
    wholeNumber(1, DIGITS.length - 1),
    1,
  )
  .option('--seed <number>', 'chooses the weak topics and the first weights', wholeNumber(0), 1)
  .addOption(jsonOption)
  .action(async (folder, { json, ...choice }, command) => {
    const made = await makeTestbed(folder, choice, reporter, async (workspace, run) => {
      const [ended] = await followRuns(workspace, [run]);
      return ended;
    });
    if (made === null) return say('Pretraining was stopped. The same command starts it again.');
    if (json) return printJson(made);

    const rows = made.policies.map(({ name, accuracy, weakTopics, weakAccuracy }) => [
      name,
      percent(accuracy),
      weakTopics.join(' '),
      percent(weakAccuracy),
    ]);
    print(table(['policy', 'taught to be right', 'weak topics', 'on those'], rows));
    const next = ['screen', 'run'].map((word) =>
      suggestion({ root: rootOf(command) }, word, made.experiment),
    );
    say(`\nNext:\n  ${next.join('\n  ')}`);
  });

function shares(text: string): number[] {
  const values = text.split(',').map((value) => (value.trim() === '' ? NaN : Number(value)));
  if (values.every((value) => value >= 0 && value <= 1)) return values;
  throw new InvalidArgumentError(
    'Give a number from 0 to 1, or several with commas between, such as 0.9,0.7.',
  );
}
