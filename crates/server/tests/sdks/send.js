// Usage: node send.js HOST WRITE_KEY. Sends the same messages as `send_with_python`.
import { Analytics } from "@segment/analytics-node";

const [host, writeKey] = process.argv.slice(2);
const analytics = new Analytics({ host, writeKey, maxRetries: 0 });
analytics.on("error", () => {
  process.exitCode = 1;
});

for (let user = 0; user < 300; user++) {
  const country = user % 3 === 0 ? "FR" : "PE";
  analytics.track({ userId: `user-${user}`, event: "Paid", properties: { country } });
}
analytics.identify({ userId: "ada", traits: { country: "GB" } });
analytics.page({ userId: "ada", name: "Home", properties: { country: "GB" } });
analytics.track({ anonymousId: "device", event: "Paid" });
await analytics.closeAndFlush();
