package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import org.apache.activemq.artemis.api.core.SimpleString;

/** Between Java's strings and SimpleString. */
final class Strings {
    private static final int CHARACTERS = 4096;
    private static final String JSON = """
            {"id":48213,"customer":"Muller and Sons","items":[{"sku":"A-17","count":3}]},  \s""";

    private Strings() {
    }

    /** From UTF-8 bytes to a SimpleString, or back. */
    static Workload.Recipe textRecipe(String name) {
        String text = text(name.split("_")[2]);
        byte[] utf8 = text.getBytes(UTF_8);
        byte[] utf16 = SimpleString.of(text).getData();
        Workload from = sink -> sink.consume(SimpleString.of(new String(utf8, UTF_8)));
        Workload to = sink -> sink.consume(SimpleString.of(utf16).toString().getBytes(UTF_8));
        return new Workload.Recipe(1, () -> name.startsWith("text_from") ? from : to);
    }

    /** The same texts as in strings.rs. */
    private static String text(String kind) {
        return switch (kind) {
            case "ascii" -> Inputs.text(JSON, CHARACTERS);
            case "accent" -> new StringBuilder(text("ascii")).replace(CHARACTERS / 2, CHARACTERS / 2 + 1, "é").toString();
            case "latin" -> Inputs.text(JSON.replace("Muller", "Müller"), CHARACTERS);
            case "cyrillic" -> words("заказ ", "и ", "доставлен ", "на ", "склад, ", "получателя ");
            case "cjk" -> words("ご注文の", "商品は", "本日", "倉庫から", "発送されました。", "、");
            case "emoji" -> words("thanks ", "🎉 ", "see you ", "👍", "at nine, ", "café ");
            default -> throw new IllegalArgumentException("no text is called " + kind);
        };
    }

    private static String words(String... words) {
        int[] characters = Arrays.stream(Inputs.shuffled(CHARACTERS, words.length))
                .flatMap(word -> words[word].codePoints())
                .toArray();
        return new String(characters, 0, CHARACTERS);
    }

    static Workload.Recipe recipe(String name) {
        int length = Inputs.size(name, "", 0);
        String text = name.contains("unicode") ? Inputs.text("commandes.été.заказы.注文", length) : Inputs.ascii(length);
        byte[] bytes = SimpleString.of(text).getData();
        Workload from = sink -> sink.consume(SimpleString.of(text));
        // A SimpleString caches its text, so each conversion needs a new one. It shares the bytes.
        Workload to = sink -> sink.consume(SimpleString.of(bytes).toString());
        return new Workload.Recipe(1, () -> name.startsWith("string_from") ? from : to);
    }
}
