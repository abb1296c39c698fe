//! The classes of Java and Groovy that exist here, and how they are related.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use crate::Class;

/// Each line is a package and then its classes, each with its supertypes after `<`.
/// A class must be listed before any class that extends it.
const HIERARCHY: &str = "
java.io Serializable
java.lang Object Comparable Iterable CharSequence Cloneable Runnable Class Enum<Comparable,Serializable Number<Serializable
java.lang Boolean<Comparable,Serializable Character<Comparable,Serializable String<CharSequence,Comparable,Serializable
java.lang Integer<Number,Comparable Long<Number,Comparable Double<Number,Comparable Float<Number,Comparable
java.lang Short<Number Byte<Number StringBuilder<CharSequence StringBuffer<CharSequence Math System Thread Void
java.lang Throwable<Serializable Exception<Throwable Error<Throwable RuntimeException<Exception AssertionError<Error
java.lang LinkageError<Error NoSuchMethodError<LinkageError NoClassDefFoundError<LinkageError StackOverflowError<Error
java.lang OutOfMemoryError<Error InterruptedException<Exception ClassNotFoundException<Exception
java.lang IllegalArgumentException<RuntimeException IllegalStateException<RuntimeException SecurityException<RuntimeException
java.lang NumberFormatException<IllegalArgumentException NullPointerException<RuntimeException
java.lang ArithmeticException<RuntimeException ClassCastException<RuntimeException IndexOutOfBoundsException<RuntimeException
java.lang ArrayIndexOutOfBoundsException<IndexOutOfBoundsException StringIndexOutOfBoundsException<IndexOutOfBoundsException
java.lang UnsupportedOperationException<RuntimeException NoSuchMethodException<Exception NoSuchFieldException<Exception
java.math BigInteger<Number,Comparable BigDecimal<Number,Comparable RoundingMode
java.io IOException<Exception FileNotFoundException<IOException NotSerializableException<IOException File
java.io StringWriter PrintWriter
java.net URLEncoder URLDecoder URI URL MalformedURLException<IOException URISyntaxException<Exception
java.nio.file Path Paths NoSuchFileException<IOException
java.nio.charset StandardCharsets
java.security MessageDigest
java.text DateFormat SimpleDateFormat<DateFormat ParseException<Exception
java.time Instant LocalDate LocalDateTime ZonedDateTime ZoneId ZoneOffset
java.time.format DateTimeFormatter
java.util Collection<Iterable List<Collection Queue<Collection Deque<Queue Set<Collection SortedSet<Set Map SortedMap<Map
java.util ArrayList<List,Serializable,Cloneable LinkedList<List,Deque Stack<List Vector<List ArrayDeque<Deque
java.util HashSet<Set,Serializable LinkedHashSet<HashSet TreeSet<SortedSet HashMap<Map,Serializable,Cloneable
java.util LinkedHashMap<HashMap TreeMap<SortedMap Hashtable<Map Properties<Map Map$Entry Iterator Comparator
java.util Collections Arrays Objects Random UUID Base64 Locale TimeZone Date<Comparable,Serializable
java.util NoSuchElementException<RuntimeException ConcurrentModificationException<RuntimeException
java.util IllegalFormatException<IllegalArgumentException
java.util.concurrent ConcurrentHashMap<Map CopyOnWriteArrayList<List TimeUnit TimeoutException<Exception
java.util.concurrent.atomic AtomicInteger AtomicLong AtomicBoolean AtomicReference
java.util.regex Pattern Matcher PatternSyntaxException<IllegalArgumentException
groovy.lang GroovyObject Script<GroovyObject,Serializable Binding Closure<Runnable,Serializable Range<List IntRange<Range
groovy.lang GString<CharSequence,Comparable,Serializable GroovyRuntimeException<RuntimeException Tuple<List Tuple2<List
groovy.lang MissingMethodException<GroovyRuntimeException MissingPropertyException<GroovyRuntimeException
groovy.lang ReadOnlyPropertyException<MissingPropertyException
groovy.util Expando XmlSlurper
groovy.text SimpleTemplateEngine GStringTemplateEngine StreamingTemplateEngine
java.util.stream Collectors
groovy.json JsonOutput JsonSlurper JsonSlurperClassic JsonBuilder JsonException<RuntimeException StringEscapeUtils
org.codehaus.groovy.runtime GStringImpl<GString NullObject
org.codehaus.groovy.runtime.typehandling GroovyCastException<ClassCastException
org.codehaus.groovy.runtime.powerassert PowerAssertionError<AssertionError
org.apache.commons.lang RandomStringUtils StringUtils
org.apache.commons.lang3 RandomStringUtils StringUtils
com.cloudbees.groovy.cps.impl CpsCallableInvocation<Error
org.jenkinsci.plugins.workflow.cps CpsCompilationErrorsException<RuntimeException
pipewright Halt
";

pub(crate) const DEFAULT_IMPORTS: &[&str] =
    &["java.lang", "java.util", "java.io", "java.net", "groovy.lang", "groovy.util"];

/// The built-in classes, each under both its full name and its simple name.
static CLASSES: LazyLock<FxHashMap<String, Arc<Class>>> = LazyLock::new(|| {
    let mut classes = FxHashMap::<String, Arc<Class>>::default();
    for (package, names) in HIERARCHY.lines().filter_map(|line| line.split_once(' ')) {
        for entry in names.split(' ') {
            let (name, parents) = entry.split_once('<').unwrap_or((entry, ""));
            let supertypes: Vec<_> = parents.split(',').filter_map(|parent| classes.get(parent).cloned()).collect();
            let class = Class::new(&format!("{package}.{name}"), supertypes);
            classes.insert(class.name.to_string(), class.clone());
            classes.insert(name.to_string(), class);
        }
    }
    classes
});

impl Class {
    /// Makes a class that has no Groovy source, such as one of the host's exceptions.
    pub fn new(name: &str, supertypes: Vec<Arc<Class>>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), supertypes: supertypes.into(), ..Self::default() })
    }

    /// Finds a built-in class of Java or Groovy by its full or simple name.
    pub fn java(name: &str) -> Option<Arc<Self>> {
        CLASSES.get(name).cloned()
    }
}
