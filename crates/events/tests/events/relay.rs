use std::{
    collections::HashSet,
    io::{self, Read, Write},
    sync::mpsc,
};

use cohortkit_events::{Messages, Records, Relay, Source};

/// Flags each user's first row.
fn write(records: &Records, seen: &mut HashSet<String>, out: &mut Vec<u8>) {
    let flags = Vec::from_iter(records.users.iter().map(|user| seen.insert(user.to_string())));
    out.extend(if out.is_empty() { records.header() } else { b"" });
    records.lines(&flags).for_each(|(_, line)| out.extend(line.concat()));
}

/// A stream that gives a byte at a time.
struct Drip<'a>(&'a [u8]);

impl Read for Drip<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(1);
        self.0.read(&mut buffer[..wanted])
    }
}

/// The output, and after it any error. It must be the same however slowly the text comes.
fn relay(relay: &Relay, text: &str) -> String {
    let run = |source| {
        let (mut seen, mut out) = (HashSet::new(), Vec::new());
        let read = relay.read(source, |records| {
            write(&records, &mut seen, &mut out);
            true
        });
        String::from_utf8(out).unwrap() + &read.err().map(|e| e.to_string()).unwrap_or_default()
    };
    let whole = run(Source::new("in", text.as_bytes()));
    assert_eq!(whole, run(Source::new("in", Drip(text.as_bytes()))));
    whole
}

#[test]
fn rows_keep_their_text_and_gain_a_field() {
    for (text, expected) in [
        (
            "user,note\n7,\"a\nb\"\n\n,x\n 7.0 ,c",
            "user,note,is_new\n7,\"a\nb\",true\n,x,false\n 7.0 ,c,false\n",
        ),
        ("\u{feff}n;uid\r\n1;a\r\n2;a;\r\n", "n;uid;is_new\r\n1;a;true\r\n2;a;false\r\n"),
        ("user\tx\t\n1\ty\n", "user\tx\t\tis_new\n1\ty\t\ttrue\n"),
        ("Report\nuser,x\n1,y\n", "user,x,is_new\n1,y,true\n"),
        ("user\n", "user,is_new\n"),
        ("5\n6\n5\n", "5,true\n6,true\n5,false\n"),
        ("", ""),
        (
            "{\"user\": 1e+05, \"n\": 1.10 }\n{}\n{\"user\":\"100000\"}",
            "{\"user\": 1e+05, \"n\": 1.10,\"is_new\":true}\n{\"is_new\":false}\n{\"user\":\"100000\",\"is_new\":false}\n",
        ),
        ("[{\"a\":\n{\"uid\":1}}]", "{\"a\": {\"uid\":1},\"is_new\":true}\n"),
    ] {
        assert_eq!(relay(&Relay::default(), text), expected);
    }
}

#[test]
fn rows_before_a_bad_one_are_passed_on_and_none_after() {
    let text = "user,id\n1,a\n2,\n3,c,d\n4,e\n";
    let strict = Relay { event_id: Some("id".into()), ..Relay::default() };
    let stopped = relay(&strict, text);
    assert!(
        stopped.starts_with("user,id,is_new\n1,a,true\nin, line 3, column 2 (id): the event id")
    );
    let lenient = Relay { skip_bad_rows: true, ..strict };
    assert_eq!(relay(&lenient, text), "user,id,is_new\n1,a,true\n4,e,true\n");
}

#[test]
fn doubts_about_the_columns_are_errors() {
    let named = |user: &str| Relay { user: Some(user.into()), ..Relay::default() };
    assert!(relay(&Relay::default(), "email\na@b.c\n").contains("may be a header or a user"));
    assert_eq!(relay(&named("email"), "email\na@b.c\n"), "email,is_new\na@b.c,true\n");
    assert_eq!(relay(&named("1"), "user,x\nann,1\n"), "user,x,is_new\nann,1,true\n");
    assert!(relay(&named("mail"), "email\na@b.c\n").contains("no column \"mail\""));
    assert!(relay(&named("mail"), "{\"email\":1}\n").contains("no column \"mail\""));
    assert!(relay(&Relay::default(), "user,is_new\n1,true\n").contains("--flag"));
}

#[test]
fn a_row_is_given_before_the_next_is_written() {
    for lines in [["uid\n1\n", "2\n"], ["{\"uid\":1}\n", "{\"uid\":2}\n"]] {
        let ((reader, mut writer), (sender, given)) = (io::pipe().unwrap(), mpsc::channel());
        let reading = std::thread::spawn(move || {
            let pass = |rows: Records| rows.is_empty() || sender.send(rows.len()).is_ok();
            Relay::default().read(Source::new("in", reader), pass).unwrap().events
        });
        for line in lines {
            writer.write_all(line.as_bytes()).unwrap();
            assert_eq!(given.recv_timeout(std::time::Duration::from_secs(60)), Ok(1));
        }
        drop(writer);
        assert_eq!(reading.join().unwrap(), 2);
    }
}

#[test]
fn messages_are_single_objects() {
    let mut messages = Messages::new(&Relay::default()).unwrap();
    let texts =
        ["", "{\"x\":1}", "{\"uid\":1}", "[]", "{\"uid\":1} 2", "{\"uid\":", "{\n\"uid\":1}", "{}"];
    let accepted = texts.map(|text| messages.push(text.as_bytes()).is_ok());
    assert_eq!(accepted, [false, false, true, false, false, false, true, true]);
    let mut out = Vec::new();
    write(&messages.take(), &mut HashSet::new(), &mut out);
    assert_eq!(
        String::from_utf8(out).unwrap(),
        "{\"uid\":1,\"is_new\":true}\n{ \"uid\":1,\"is_new\":false}\n{\"is_new\":false}\n"
    );
}
