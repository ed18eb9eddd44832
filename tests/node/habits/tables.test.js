// Exposes, edits and asks tables in a browser.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { onSqlite } from "../support.js";
import { stage } from "./stage.js";

const SHOP = `
  CREATE TABLE Customer (CustomerId INTEGER PRIMARY KEY, Name TEXT NOT NULL, Region TEXT, PasswordHash TEXT);
  CREATE TABLE Invoice (InvoiceId INTEGER PRIMARY KEY, CustomerId INTEGER REFERENCES Customer, InvoiceDate DATETIME, Total NUMERIC(8, 2));
  CREATE TABLE Payroll (Id INTEGER PRIMARY KEY, Salary INTEGER);
  CREATE VIEW "Sales by customer, with a long name" AS SELECT CustomerId, sum(Total) AS Sold FROM Invoice GROUP BY 1;
  INSERT INTO Customer VALUES (1, 'Blue Door <b>Café</b>', 'north', 'x'), (2, 'Lantern Books', 'south', 'x'), (3, 'Quayside Bakery', 'north', 'x');
  INSERT INTO Invoice VALUES (1, 1, '2030-01-05', 120.1), (2, 1, '2030-02-07', 30.2), (3, 2, '2030-02-09', 75), (4, 3, '2030-04-01', -20)`;

function addShop(lectern) {
  const file = join(lectern.directory, "shop.sqlite");
  onSqlite(file, SHOP);
  lectern.run("source", "add", "shop", `sqlite:${file}`, "--workspace", "shop");
}

test("a source is exposed by its checklist, kept to each caller's rows, and asked", async (t) => {
  const shop = await stage(t, undefined, { before: addShop });
  const [owner, { client }] = [await shop.join("owner"), await shop.app("--attr", "region=north")];
  const choose = (label, option) => owner.page.getByLabel(label, { exact: true }).last().selectOption(option);
  const sold = async () => {
    const measures = [{ fn: "sum", column: "Total", as: "sold" }];
    return (await client.callTool({ name: "query_table", arguments: { table: "invoice", measures } })).structuredContent.rows[0].sold;
  };
  await owner.follow("Data");
  await owner.follow("Expose tables");
  await owner.press("Tick all or none");
  await owner.does("Publish", "Tick at least one table");
  await owner.page.waitForLoadState();
  await owner.press("Tick all or none");
  await owner.page.getByLabel("Expose Payroll").uncheck();
  await owner.look("checklist");
  await owner.page.getByRole("button", { name: "Publish" }).dblclick();
  await owner.sees("3 tables published.");
  await owner.look("tables");
  assert.equal(await sold(), 205.3);

  await owner.follow("Data");
  await owner.follow("Customer");
  await owner.fill("What Region means", "The sales region");
  await owner.press("Add filter");
  await choose("Only rows where", "Region");
  await choose("Equals the caller's", "region");
  await owner.does("Publish", "lack its filter");
  await owner.follow("Invoice");
  await owner.page.waitForLoadState();
  await owner.look("table");
  await owner.press("Use the same filter");
  await owner.page.getByLabel("Only rows where").waitFor();
  await owner.look("table-filtered");
  await owner.does("Publish", "Published.");
  assert.equal(await sold(), 130.3);

  await owner.follow("Ask the table");
  await choose("Group by", "customer.Name");
  await choose("Measure", "Sum");
  await choose("Of", "Total");
  await choose("Ask as", { index: 1 });
  await owner.does("Ask", "sum of Total by customer.Name");
  assert.deepEqual(await owner.page.locator(".bars span").allTextContents(), ["Blue Door <b>Café</b>", "150.3", "Quayside Bakery", "-20"]);
  await owner.look("ask");

  const editor = await shop.join("editor");
  await editor.follow("Tables");
  await editor.follow("Customer");
  await editor.look("table-as-editor");
  assert.equal(await editor.page.getByLabel("What Region means").inputValue(), "The sales region");
  assert.doesNotMatch(await editor.text(), /PasswordHash/);
});

test("two people describe different columns of a table at once, and neither loses their words", async (t) => {
  const shop = await stage(t, { tables: [{ name: "invoices", source: "shop", table: "Invoice" }] }, { before: addShop });
  const [first, second] = [await shop.join("editor", "first"), await shop.join("editor", "second")];
  for (const person of [first, second]) await person.open("/tables/1");
  await first.fill("What Total means", "With tax");
  await second.fill("What InvoiceDate means", "When it was sent");
  await first.does("Publish", "Published.");
  await second.does("Publish", "Those changes are kept.");
  const described = [{ name: "InvoiceDate", description: "When it was sent" }, { name: "Total", description: "With tax" }];
  assert.deepEqual(shop.exported().tables[0].columns.slice(2), described);
});
