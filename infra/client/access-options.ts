import { type Command, Option } from 'commander';

export interface AccessOptions {
  url?: string;
  dir: string;
  adminClientId: string;
  adminClientSecret?: string;
  clientId?: string;
  clientSecret?: string;
  kafkaPassword?: string;
}

const OPTIONS = {
  gateway: (): Option[] => [
    new Option('--url <url>', 'the gateway, if it is not the local stack').env('WEIR_URL'),
    new Option('--dir <directory>', "the local stack's directory").default('.weir'),
  ],
  admin: (): Option[] => [
    new Option('--admin-client-id <id>', "the admin's id").env('WEIR_ADMIN_CLIENT_ID').default('admin'),
    new Option('--admin-client-secret <secret>', "the admin's secret").env('WEIR_ADMIN_CLIENT_SECRET'),
  ],
  subscriber: (): Option[] => [
    new Option('--client-id <id>', "the subscriber's clientId").env('WEIR_CLIENT_ID'),
    new Option('--client-secret <secret>', "the subscriber's clientSecret").env('WEIR_CLIENT_SECRET'),
  ],
  kafka: (): Option[] => [
    new Option('--kafka-password <password>', "the subscriber's kafkaPassword").env(
      'WEIR_KAFKA_SUBSCRIBER_PASSWORD',
    ),
  ],
};

export function addAccessOptions(command: Command, ...groups: (keyof typeof OPTIONS)[]): Command {
  for (const option of groups.flatMap((group) => OPTIONS[group]())) command.addOption(option);
  return command;
}
